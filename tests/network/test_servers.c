/* Debian's servers give the replies that they give on loopback. */
#include "tests/network/isolated.h"

/* In 32 bits, tests/differential/fetch-i386 has unpacked them, and the machine's are the judges. */
#ifdef TESTS_I386
#define SYSROOT "--sysroot build/debian-i386/root "
#else
#define SYSROOT ""
#endif

/* Replies may be binary, and may tell the date. */
static void assert_as_real(const char *socket, const char *peer, const char *command)
{
    const char *program = format("%.*s", (int)strcspn(command, " "), command);
    if (isolated("command -v %s", program).code != 0)
        cr_skip_test("%s is not installed", program);
    struct outcome run =
        isolated("hwcov run " SYSROOT "--socket %s -- %s < seeds/input > simulated && "
                 "real-peer %s seeds/input %s > real && test -s real && "
                 "sed -i /^Date:/d real simulated && diff -a real simulated",
                 socket, command, peer, command);
    cr_assert_eq(run.code, 0, "%s%s", run.out, run.err);
}

Test(servers, dnsmasq)
{
    static const char queries[] = "\1\2\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1" NEXT
                                  "\3\4\1\0\0\1\0\0\0\0\0\0\1b\7invalid\0\0\1\0\1";
    set_input_bytes(queries, sizeof queries - 1);
    assert_as_real("udp:5353", "udp:5353",
                   "dnsmasq --no-daemon --conf-file= --no-resolv --port 5353 -A /test/192.0.2.1");
}

Test(servers, lighttpd)
{
    set_input("GET /page HTTP/1.1\r\nHost: a\r\n\r\n" NEXT
              "GET /none HTTP/1.1\r\nHost: a\r\n\r\n" NEXT "nonsense\r\n\r\n");
    shell(
        "seq 30000 > page; printf 'server.document-root=\"%%s\"\\nserver.port=8080\\n"
        "server.compat-module-load=\"disable\"\\nserver.modules=(\"mod_staticfile\")' $PWD > conf");
    assert_as_real("auto", "tcp:8080", "lighttpd -D -f conf");
}

Test(servers, redis)
{
    set_input("SET a 1\r\n" NEXT "INCR a\r\n" NEXT "LPUSH a b\r\n" NEXT "GET a\r\n");
    assert_as_real("auto", "tcp:6379", "redis-server --port 6379");
}

Test(servers, memcached)
{
    set_input("set a 0 0 2\r\nhi\r\n" NEXT "append a 0 0 1\r\n!\r\n" NEXT "get a\r\n");
    assert_as_real("auto", "tcp:11211", "memcached");
}

Test(servers, vsftpd)
{
    set_input("USER anonymous\r\n" NEXT "PASS a\r\n" NEXT "SIZE conf\r\n" NEXT "QUIT\r\n");
    shell("printf 'listen=YES\\nlisten_port=2121\\nrun_as_launching_user=YES\\n"
          "ftp_username=nobody' > settings");
    isolated("cp settings conf");
    assert_as_real("auto", "--greeted tcp:2121", "vsftpd conf");
    assert_contains(isolated("cat real").out, "230 Login successful");
}
