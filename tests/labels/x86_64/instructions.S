/* Each case starts with the input in rax, rbx, rcx, rdx, the flags, ymm0 to ymm2 and the 32 bytes
 * at rdi. The input has 16 floats at rsi, and 8 doubles after them. */
        .intel_syntax noprefix

/* The conditions o, b, e, be, s, p, l and le, from the lowest byte up. */
#define ALL 0xffffffffffffffff
#define NONE 0
#define NO_PARITY 0xffff00ffffffffff
#define NO_OVERFLOW 0x0000ffffffffff00
#define CARRY_OVERFLOW 0xffff
#define CARRY_ZERO 0xffffff00
#define CARRY 0xff00
#define ZERO 0xff0000

.macro  case defined, text
        .section .rodata
.Lname\@: .asciz "\text"
        .text
        call load
        \text
        call store
        lea rdi, [rip + .Lname\@]
        mov rsi, \defined
        call report
.endm

        .text
load:   lea rsi, [rip + input]
        lea rdi, [rip + state + 64]
        vmovdqu ymm0, [rsi + 128]
        vmovdqu [rdi], ymm0
        mov rax, [rsi]
        mov rbx, [rsi + 8]
        mov rcx, [rsi + 16]
        mov rdx, [rsi + 24]
        vmovdqu ymm0, [rsi + 32]
        vmovdqu ymm1, [rsi + 64]
        vmovdqu ymm2, [rsi + 96]
        mov r8, [rsi + 160]
        cmp r8, [rsi + 168]
        lea rsi, [rsi + 192]
        ret

store:  lea rdi, [rip + state]
        mov [rdi], rax
        mov [rdi + 8], rbx
        mov [rdi + 16], rcx
        mov [rdi + 24], rdx
        vmovdqu [rdi + 32], ymm0
        seto [rdi + 96]
        setb [rdi + 97]
        sete [rdi + 98]
        setbe [rdi + 99]
        sets [rdi + 100]
        setp [rdi + 101]
        setl [rdi + 102]
        setle [rdi + 103]
        ret

.macro  widths defined, op
        case \defined, "\op al, bh"
        case \defined, "\op ax, [rdi]"
        case \defined, "\op eax, -77"
        case \defined, "\op [rdi + 3], ebx"
        case \defined, "\op rax, rbx"
        case \defined, "\op rax, rax"
.endm

.macro  alone defined, op
        case \defined, "\op bh"
        case \defined, "\op bx"
        case \defined, "\op dword ptr [rdi]"
        case \defined, "\op rbx"
.endm

.macro  vector op, more
        case NONE, "\op xmm0, xmm1 \more"
        case NONE, "v\op ymm0, ymm1, [rdi] \more"
.endm

.macro  floats text
        case NONE, "vmovups ymm0, [rsi]; vmovups ymm1, [rsi + 32]; \text"
.endm

.macro  doubles text
        case NONE, "vmovups ymm0, [rsi + 64]; vmovups ymm1, [rsi + 96]; \text"
.endm

        .globl run_cases
run_cases:
        push rbx
.irp op, mov, add, sub, adc, sbb, cmp, and, or, xor, test
        widths ALL, \op
.endr
.irp op, inc, dec, neg, not
        alone ALL, \op
.endr
        alone CARRY_OVERFLOW, mul
        alone CARRY_OVERFLOW, imul
        case CARRY_OVERFLOW, "imul eax, ebx"
        case CARRY_OVERFLOW, "imul rax, [rdi], -3"
        case CARRY_OVERFLOW, "imul ax, bx, 100"
        case ALL, "movzx eax, bh"
        case ALL, "movzx ax, byte ptr [rdi]"
        case ALL, "movsx rax, bx"
        case ALL, "movsxd rax, dword ptr [rdi]"
        case ALL, "cbw"
        case ALL, "cwde"
        case ALL, "cdqe"
        case ALL, "cwd"
        case ALL, "cdq"
        case ALL, "cqo"
        case ALL, "xchg eax, ebx"
        case ALL, "xchg ah, [rdi]"
        case ALL, "bswap eax"
        case ALL, "bswap rbx"
        case ALL, "movbe ax, [rdi]"
        case ALL, "movbe [rdi], rbx"
        case ALL, "mulx rax, rbx, rcx"
        case ALL, "mulx eax, ebx, [rdi]"
        case ALL, "lea eax, [rax + rbx * 4 - 9]"
        case ALL, "lea rax, [rbx + rbx * 8]"
        case ALL, "lea rax, [ebx + ecx]"
        case ALL, "lea ax, [rcx * 2 + 1]"
        case ALL, "xadd [rdi], ebx"
        case ALL, "xadd rax, rbx"
        case ALL, "push rax; push qword ptr [rdi]; pop rbx; pop qword ptr [rdi + 8]"
        case ALL, "push rbp; mov rbp, rax; push rbp; mov rbp, rsp; leave; mov rbx, rbp; pop rbp"
        case ALL, "and al, 1; and byte ptr [rdi], 1; cmpxchg [rdi], bl"
        case ALL, "cmp rax, rbx; sbb rdx, rcx"
        case ALL, "mov r8d, 7; inc r8d"
        case ALL, "mov r11, rax; add r11, [rdi]; mov rbx, r11"
        case ALL, "mov fs:[scratch@tpoff], rax; mov ebx, fs:[scratch@tpoff + 2]"
.irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
        case ALL, "cmov\condition eax, ebx; set\condition dh"
.endr

        case NONE, "or ebx, 1; xor edx, edx; div ebx"
        case NONE, "or rbx, 1; xor edx, edx; div rbx"
        case NONE, "or bl, 0x80; and ah, 0x7f; div bl"
        case NONE, "or ebx, 0x80000000; shr edx, 1; div ebx"
        case NONE, "or ebx, 2; and ebx, -2; cdq; idiv ebx"
        case NONE, "or rbx, 2; and rbx, -2; cqo; idiv rbx"
        case NONE, "or bx, 2; and bx, -2; cwd; idiv bx"

.irp op, shl, shr, sar
        case ALL, "\op eax, 1"
        case NO_OVERFLOW, "\op word ptr [rdi], 5"
        case NO_OVERFLOW, "or cl, 1; \op rax, cl"
        case NONE, "\op bl, cl"
        case ALL, "\op\()x eax, ebx, ecx"
.endr
.irp op, rol, ror
        case ALL, "\op eax, 1"
        case NO_OVERFLOW, "\op ax, 8"
        case NO_OVERFLOW, "or cl, 1; \op rax, cl"
        case NONE, "\op bl, cl"
.endr
        case ALL, "rorx rax, [rdi], 13"
.irp op, shld, shrd
        case NO_OVERFLOW, "\op eax, ebx, 7"
        case NONE, "\op rax, rbx, cl"
.endr
.irp op, bt, bts, btr, btc
        case CARRY_ZERO, "\op eax, ebx"
        case CARRY_ZERO, "\op qword ptr [rdi], 35"
.endr
.irp op, bsf, bsr
        case ZERO, "\op rax, rbx"
.endr
.irp op, tzcnt, lzcnt, popcnt
        case CARRY_ZERO, "\op eax, ebx"
        case CARRY_ZERO, "\op rax, [rdi]"
.endr
        case NO_PARITY, "andn eax, ebx, ecx"
        case NO_PARITY, "blsi rax, rbx"
        case NO_PARITY, "blsr eax, [rdi]"
        case NO_PARITY, "blsmsk rax, rbx"
        case NO_PARITY, "and cl, 63; bzhi eax, ebx, ecx"
        case CARRY_ZERO, "and cx, 0x3f3f; bextr rax, rbx, rcx"
        case ALL, "mov ecx, 0xf0f03c01; pext eax, ebx, ecx; pdep rdx, rbx, rcx"
        case ALL, "crc32 eax, bl; crc32 rdx, qword ptr [rdi]"
        case ALL, "mov ecx, 13; rep movsb"
        case ALL, "mov ecx, 3; rep stosd; movsq; lodsw"
        case ALL, "std; add rdi, 20; mov ecx, 5; rep movsw; cld; cmp eax, ebx"
        case CARRY_ZERO, "mov ecx, 3; lea rsi, [rdi + 3]; repe cmpsb; mov ecx, 0"
        case CARRY_ZERO, "mov ecx, 9; repne scasb; mov ecx, 0"
        case ALL, "lea r8, [rip + table]; movzx ebx, bl; mov ax, [r8 + rbx * 2]; movsx rcx, cl; mov edx, [r8 + rcx + 128]"

        case NONE, "movd xmm0, eax"
        case NONE, "vmovq xmm0, [rdi]"
        case NONE, "movq rax, xmm1"
        case NONE, "movq xmm0, xmm1"
        case NONE, "movss xmm0, xmm1"
        case NONE, "movsd xmm0, [rdi]"
        case NONE, "vmovsd xmm0, xmm1, xmm2"
        case NONE, "movss [rdi], xmm1"
        case NONE, "movlps xmm0, [rdi]"
        case NONE, "movhpd xmm0, [rdi]"
        case NONE, "vmovhps [rdi], xmm1"
        case NONE, "movlpd [rdi], xmm1"
        case NONE, "movhlps xmm0, xmm1"
        case NONE, "vmovlhps xmm0, xmm1, xmm2"
        case NONE, "movups xmm0, [rdi + 1]"
        case NONE, "pextrb eax, xmm1, 9"
        case NONE, "pextrw [rdi], xmm1, 3"
        case NONE, "vpextrq rax, xmm1, 1"
        case NONE, "extractps ebx, xmm1, 2"
        case NONE, "vextracti128 xmm0, ymm1, 1"
        case NONE, "vzeroupper"
        case NONE, "pxor xmm0, xmm0"
        case NONE, "pinsrb xmm0, eax, 5"
        case NONE, "pinsrw xmm0, [rdi], 7"
        case NONE, "vpinsrq xmm0, xmm1, rax, 1"
        case NONE, "insertps xmm0, xmm1, 0x94"
        case NONE, "vinserti128 ymm0, ymm1, [rdi], 1"
        case NONE, "vpbroadcastb ymm0, xmm1"
        case NONE, "vpbroadcastd xmm0, [rdi]"
        case NONE, "vbroadcastsd ymm0, xmm1"
        case NONE, "vbroadcasti128 ymm0, [rdi]"
        case NONE, "vpermq ymm0, ymm1, 0x4b"
        case NONE, "vpermd ymm0, ymm1, ymm2"
        case NONE, "vperm2i128 ymm0, ymm1, ymm2, 0x21"
        case NONE, "vperm2f128 ymm0, ymm1, ymm2, 0x83"
        case NONE, "vpermilps ymm0, ymm1, 0x1b"
        case NONE, "vpermilpd ymm0, ymm1, 6"
        case NONE, "vpblendd ymm0, ymm1, ymm2, 0xa6"
        case NONE, "pslldq xmm0, 3"
        case NONE, "vpsrldq ymm0, ymm1, 5"
        case NONE, "pblendvb xmm1, xmm2; movaps xmm0, xmm1"
        case NONE, "vblendvpd ymm0, ymm1, ymm2, ymm0"
        case NONE, "vmovdqu ymm1, [rip + table]; vpshufb ymm0, ymm1, ymm2"
        case NONE, "pmovmskb eax, xmm1"
        case NONE, "vpmovmskb eax, ymm1"
        case NONE, "movmskps eax, xmm1"
        case NONE, "vmovmskpd rax, ymm1"
        case NONE, "vpsllvd ymm0, ymm1, ymm2"
        case NONE, "vpsrlq ymm2, ymm2, 58; vpsrlvq ymm0, ymm1, ymm2"
        case ALL, "pcmpeqb xmm0, xmm1; pmovmskb eax, xmm0; cmp eax, 0xffff"
.irp mode, 0x02, 0x12, 0x44, 0x06, 0x3a, 0x18, 0x0c
        case ALL, "pcmpistri xmm0, xmm1, \mode"
.endr
        case ALL, "ptest xmm0, xmm1"
        case ALL, "vpcmpeqd ymm0, ymm1, ymm2; vptest ymm0, ymm0"
.irp op, pshufd, pshuflw, pshufhw
        case NONE, "\op xmm0, xmm1, 0x93"
        case NONE, "v\op ymm0, [rdi], 0x1e"
.endr
.irp op, movddup, movsldup, movshdup, pabsb, pabsw, pabsd
        case NONE, "\op xmm0, xmm1"
        case NONE, "v\op ymm0, [rdi]"
.endr
.irp op, bw, bd, bq, wd, wq, dq
        case NONE, "pmovzx\op xmm0, [rdi]; vpmovsx\op ymm1, xmm1; vmovdqu [rdi], ymm1"
.endr
.irp op, shufps, shufpd, pblendw, blendps, blendpd
        vector \op, ", 0x9d"
.endr
        vector palignr, ", 5"
        vector palignr, ", 21"
.irp op, psllw, pslld, psllq, psrlw, psrld, psrlq, psraw, psrad
        case NONE, "\op xmm0, 3; psrlq xmm2, 59; v\op ymm1, ymm1, xmm2; vmovdqu [rdi], ymm1"
.endr
.irp op, punpcklbw, punpcklwd, punpckldq, punpcklqdq, punpckhbw, punpckhwd, punpckhdq, punpckhqdq
        vector \op
.endr
.irp op, unpcklps, unpckhpd, pshufb, packsswb, packssdw, packuswb, packusdw, pand, por, pxor, pandn
        vector \op
.endr
.irp op, andps, orpd, xorps, andnpd, paddb, paddw, paddd, paddq, psubb, psubw, psubd, psubq, pmullw
        vector \op
.endr
.irp op, pmulld, pmulhw, pmulhuw, pmuludq, pmuldq, pmaddwd, psadbw, pavgb, pavgw, paddusb, paddsw
        vector \op
.endr
.irp op, psubusw, psubsb, pcmpeqb, pcmpeqw, pcmpeqd, pcmpeqq, pcmpgtb, pcmpgtw, pcmpgtd, pcmpgtq
        vector \op
.endr
.irp op, pminub, pminsw, pminud, pminsb, pmaxub, pmaxsw, pmaxuw, pmaxsd, minps, maxpd
        vector \op
.endr
.irp op, pmaddubsw, psignb, psignw, psignd, phaddw, phaddd, phsubw, phsubd
        vector \op
.endr
        case NONE, "pclmulqdq xmm0, xmm1, 0x10"
        case NONE, "vpclmulqdq xmm0, xmm1, [rip + table], 1"

        floats "vhaddps ymm0, ymm0, ymm1"
        doubles "haddpd xmm0, xmm1"
.irp op, vfmadd132, vfmsub213, vfnmadd231, vfnmsub132
        floats "\op\()ps ymm0, ymm1, [rsi + 4]"
        floats "cvtps2pd xmm0, xmm0; cvtps2pd xmm1, xmm1; cvtps2pd xmm2, [rsi + 8]; \op\()sd xmm0, xmm1, xmm2"
.endr
.irp op, add, sub, mul, div, min, max
        floats "\op\()ss xmm0, xmm1"
        floats "v\op\()ps ymm0, ymm0, ymm1"
        doubles "v\op\()sd xmm0, xmm1, [rsi + 72]"
        doubles "\op\()pd xmm0, xmm1"
.endr
        floats "mulps xmm1, xmm1; sqrtss xmm0, xmm1"
        doubles "vmulpd ymm1, ymm1, ymm1; vsqrtpd ymm0, ymm1"
.irp predicate, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 30
        case NONE, "vcmpps ymm0, ymm1, ymm2, \predicate"
.endr
        case NONE, "cmpltsd xmm0, xmm1"
.irp mode, 0, 1, 2, 3, 4
        floats "vroundps ymm0, ymm1, \mode"
        doubles "roundsd xmm0, xmm1, \mode"
.endr
.irp op, comiss, ucomisd, vucomiss, vcomisd
        case ALL, "\op xmm0, xmm1"
.endr
        case NONE, "cvtsi2ss xmm0, rax"
        case NONE, "vcvtsi2sd xmm0, xmm1, dword ptr [rdi]"
        case NONE, "cvttss2si eax, xmm1"
        case NONE, "cvttsd2si rax, xmm1"
        case NONE, "vcvtdq2ps ymm0, ymm1"
        case NONE, "vcvtdq2pd ymm0, xmm1"
        floats "cvtss2sd xmm0, xmm1"
        floats "cvtss2si rax, xmm1"
        floats "cvtps2pd xmm0, xmm1"
        floats "vcvttps2dq ymm0, ymm1"
        floats "cvtps2dq xmm0, xmm1"
        doubles "cvtsd2ss xmm0, xmm1"
        doubles "cvtsd2si eax, xmm1"
        doubles "vcvtpd2ps xmm0, ymm1"
        doubles "cvttpd2dq xmm0, xmm1"

        case ALL, "fld tbyte ptr [rdi]; fld tbyte ptr [rdi + 16]; fcomip st, st(1); fstp tbyte ptr [rdi + 16]"
        case ALL, "fld qword ptr [rsi + 64]; fld dword ptr [rsi]; fucomi st, st(1); fxch; fstp tbyte ptr [rdi]; fstp qword ptr [rdi + 16]"
        case ALL, "fldpi; fld qword ptr [rsi + 64]; fchs; fcomip st, st(1); fstp st(0)"
        case ALL, "fld qword ptr [rsi + 64]; fcomp dword ptr [rsi]; fnstsw ax; and eax, 0x4500; sahf"
        case ALL, "fld qword ptr [rsi + 64]; fld dword ptr [rsi]; fucompp; fnstsw ax; and eax, 0x4500"
        case ALL, "fld1; fild dword ptr [rdi]; fabs; fcmovb st, st(1); fst qword ptr [rdi + 8]; fistp qword ptr [rdi + 16]; fstp st(0)"
        case ALL, "fld qword ptr [rsi + 64]; fstp tbyte ptr [rdi]; fld tbyte ptr [rdi]; fld st(0); fstp qword ptr [rdi + 16]; fisttp dword ptr [rdi + 24]"
.irp op, add, sub, subr, mul, div, divr
        case NONE, "fld dword ptr [rsi]; f\op dword ptr [rsi + 4]; fstp qword ptr [rdi]"
        case NONE, "fld dword ptr [rsi]; fld dword ptr [rsi + 8]; f\op\()p st(1), st; fstp qword ptr [rdi]"
        case NONE, "fld dword ptr [rsi]; or word ptr [rdi], 1; fi\op word ptr [rdi]; fstp qword ptr [rdi]"
.endr
        vzeroupper
        pop rbx
        ret

        .section .rodata
table:
.set    entry, 1
.rept   512
        .byte entry & 0xff
.set    entry, (entry * 75 + 74) % 65537
.endr

        .section .tbss, "awT", @nobits
scratch: .zero 8

        .section .note.GNU-stack, "", @progbits
