/* Turns what the fixed machine tells it into instruction counts: the clock, the schedule, seeded bytes, CPUID and
 * addresses. It uses no library, so its profile depends on rgrind's rules alone. */

.macro	function name
	.balign	64, 0xcc
	.type	\name, @function
\name:
.endm

.macro	system number, a=$0, b=$0, c=$0, d=$0
	mov	$\number, %eax
	mov	\a, %rdi
	mov	\b, %rsi
	mov	\c, %rdx
	mov	\d, %r10
	syscall
.endm

.macro	reveal name			/* spins for %rax modulo 1,009 rounds, and returns */
	xor	%edx, %edx
	mov	$1009, %ecx
	div	%rcx
1:	dec	%edx
	jns	1b
	ret
	.size	\name, . - \name
.endm

	.text
	.globl	_start
function _start
	.irp	topic, seeded_bytes, processor, processors, mapping, clock, counter, schedule
	call	\topic
	.endr
	system	231
	.size	_start, . - _start

function seeded_bytes
	system	318, $buffer, $8, $4	/* getrandom with GRND_INSECURE */
	mov	buffer, %rax
	reveal	seeded_bytes

function processor
	mov	$1, %eax
	cpuid
	add	%rcx, %rax
	reveal	processor

function processors
	system	204, $0, $128, $buffer	/* sched_getaffinity */
	mov	buffer, %rax
	reveal	processors

function mapping
	mov	$-1, %r8
	xor	%r9d, %r9d
	system	9, $0, $4096, $3, $0x22
	reveal	mapping

function clock
	system	228, $1, $buffer
	mov	buffer + 8, %rax
	reveal	clock

function counter
	rdtsc
	reveal	counter

function schedule			/* counts until a second thread gets its turn */
	system	56, $0x10f00, $stack_top
	test	%eax, %eax
	jz	2f
1:	cmpb	$0, is_done
	je	1b
	ret
2:	movb	$1, is_done
	system	60
	.size	schedule, . - schedule

	.data
is_done: .byte	0

	.bss
	.balign	4096
buffer:	.skip	4096
stack_top:

	.section .note.GNU-stack, "", @progbits
