/* The words of sql.y. */
%option noyywrap nounput noinput caseless never-interactive
%{
#include "sql.y.h"
%}

%%

select                  return SELECT;
from                    return FROM;
where                   return WHERE;
group                   return GROUP;
order                   return ORDER;
by                      return BY;
limit                   return LIMIT;
join                    return JOIN;
on                      return ON;
as                      return AS;
insert                  return INSERT;
into                    return INTO;
values                  return VALUES;
update                  return UPDATE;
set                     return SET;
delete                  return DELETE;
case                    return CASE;
when                    return WHEN;
then                    return THEN;
else                    return ELSE;
end                     return END;
or                      return OR;
and                     return AND;
not                     return NOT;
like                    return LIKE;
in                      return IN;
"<="|">="|"<>"          return COMPARISON;
[a-z_][a-z_0-9]*        yylval = yyleng; return NAME;
[0-9]+(\.[0-9]+)?       yylval = strtoul(yytext, NULL, 10); return NUMBER;
'([^']|'')*'            yylval = yyleng; return STRING;
[ \t\r\n]+|"--".*       ;
.                       yylval = 1; return (unsigned char)yytext[0];
