/* A table-driven parser: some of SQL, by Bison and Flex. The checksum follows the syntax tree. */
%code {
#include "target.h"

int yylex(void);
int yylex_destroy(void);
struct yy_buffer_state *yy_scan_bytes(const char *bytes, int size);

static unsigned long total;

static void yyerror(const char *message)
{
    (void)message;
}
}

%define api.value.type {unsigned long}
%token SELECT FROM WHERE GROUP ORDER BY LIMIT JOIN ON AS INSERT INTO VALUES UPDATE SET DELETE
%token CASE WHEN THEN ELSE END NAME NUMBER STRING
%left OR
%left AND
%precedence NOT
%left '=' '<' '>' COMPARISON LIKE IN
%left '+' '-'
%left '*' '/'

%%

script: %empty | script statement ';' { total = total * 31 + $2; } | script error ';';

statement:
  select
| INSERT INTO NAME VALUES '(' list ')' { $$ = $3 + $6; }
| UPDATE NAME SET list where { $$ = $2 + $4 * $5; }
| DELETE FROM NAME where { $$ = $3 - $4; };

select: SELECT columns FROM tables where group order limit { $$ = $2 + $4 + $5 + $6 + $7 + $8; };
columns: '*' | list;
tables: table | tables JOIN table ON expression { $$ = $1 * $3 + $5; };
table: NAME | NAME AS NAME | '(' select ')' { $$ = $2; };
where: %empty { $$ = 1; } | WHERE expression { $$ = $2; };
group: %empty { $$ = 2; } | GROUP BY list { $$ = $3; };
order: %empty { $$ = 3; } | ORDER BY list { $$ = $3; };
limit: %empty { $$ = 4; } | LIMIT NUMBER { $$ = $2; };
list: expression | list ',' expression { $$ = $1 * 7 + $3; };

expression:
  NAME | NUMBER | STRING
| NAME '.' NAME { $$ = $1 + $3; }
| NAME '(' columns ')' { $$ = $1 * $3; }
| '(' expression ')' { $$ = $2; }
| '(' select ')' { $$ = $2; }
| NOT expression { $$ = !$2; }
| expression OR expression { $$ = $1 | $3; }
| expression AND expression { $$ = $1 & $3; }
| expression '=' expression { $$ = $1 == $3; }
| expression '<' expression { $$ = $1 < $3; }
| expression '>' expression { $$ = $1 > $3; }
| expression COMPARISON expression { $$ = $1 ^ $3; }
| expression LIKE expression { $$ = $1 << $3 % 8; }
| expression IN '(' list ')' { $$ = $1 + $4; }
| expression '+' expression { $$ = $1 + $3; }
| expression '-' expression { $$ = $1 - $3; }
| expression '*' expression { $$ = $1 * $3; }
| expression '/' expression { $$ = $3 ? $1 / $3 : 0; }
| CASE WHEN expression THEN expression ELSE expression END { $$ = $3 ? $5 : $7; };

%%

uint64_t process(const uint8_t *data, size_t size)
{
    total = 0;
    yy_scan_bytes((const char *)data, (int)size);
    yyparse();
    yylex_destroy();
    return total;
}
