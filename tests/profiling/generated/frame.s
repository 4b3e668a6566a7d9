# What surrounds the generated functions. It prints a hash of all that they computed, and then a hash of all that
# the timer's handler saw. An argument starts the timer. Data and stack are at fixed addresses, so that pointers to
# them may enter the first hash; addresses of code never do.

	.intel_syntax noprefix
	.set	DATA, 0x10000000		# 64 KiB that the functions read and write
	.set	HASH, DATA + 0x10000
	.set	TICKS, HASH + 8
	.set	ROUND, HASH + 16
	.set	POINTER, HASH + 24		# the target of an indirect branch
	.set	TEXT, HASH + 64
	.set	SAVED, DATA + 0x11000		# for xsave
	.set	STACK, DATA + 0x40000
	.set	HIGH, 0x600000000000		# another 64 KiB, whose addresses do not fit 32 bits

.macro	system number, a=0, b=0, c=0, d=0
	mov	eax, \number
	mov	rdi, \a
	mov	rsi, \b
	mov	rdx, \c
	mov	r10, \d
	syscall
.endm

.macro	map address, size, protection, fixed
	mov	r8, -1
	xor	r9d, r9d
	system	9, \address, \size, \protection, 0x22+\fixed*0x10
.endm

.macro	handle signal, handler
	push	0
	lea	rax, [rip + restore]
	push	rax
	push	0x04000004			# SA_RESTORER | SA_SIGINFO
	lea	rax, [rip + \handler]
	push	rax
	system	13, \signal, rsp, 0, 8
.endm

.macro	absorb register				# leaves the flags and the stack alone
	xchg	\register, [HASH]
	crc32	\register, qword ptr [HASH]
	mov	[HASH], \register
.endm

.macro	digest into, words			# from rsi on
	mov	rax, [\into]
	mov	ecx, \words
1:	crc32	rax, qword ptr [rsi + rcx * 8 - 8]
	loop	1b
	mov	[\into], rax
.endm

.macro	function name
	.type	\name, @function
\name:
.endm

	.text
	.globl	_start
function _start
	mov	r12, [rsp]
	map	DATA, STACK-DATA, 3, 1
	map	HIGH, 0x10000, 3, 1
	mov	esp, STACK
	system	158, 0x1002, DATA+0x1000	# ARCH_SET_FS
	system	158, 0x1001, HIGH+0x1000	# ARCH_SET_GS
.if COPIED
	map	0, 0x100000, 7, 0
	mov	rdi, rax
	lea	rsi, [rip + begin]
	lea	rcx, [rip + finish]
1:	vmovdqu	ymm0, [rsi]
	vmovdqu	[rdi], ymm0
	add	rsi, 32
	add	rdi, 32
	cmp	rsi, rcx
	jb	1b
	jmp	rax
.else
	jmp	begin
.endif
	.size	_start, . - _start

	.balign	64
function begin
	handle	11, skip_fault
	handle	14, tick
	cmp	r12, 1
	je	1f
	.rept	2
	push	INTERVAL
	push	0
	.endr
	system	38, 0, rsp			# setitimer
1:	mov	esp, STACK
	vzeroall
	.irp	register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
	mov	\register, ROUNDS
	.endr
	mov	[ROUND], rax
2:	cmp	rax, rbx
	call	f0
	call	fold
	dec	qword ptr [ROUND]
	jnz	2b

	mov	esi, DATA
	digest	HASH, 0x440
	mov	rsi, HIGH
	digest	HASH, 0x440
	lea	rsi, [rip + local]
	digest	HASH, 64
	mov	edi, TEXT
	mov	eax, [HASH]
	call	print
	mov	eax, [TICKS]
	call	print
	system	1, 1, TEXT, 18
	system	231, 0
	.size	begin, . - begin

function print					# eax as eight letters and a newline, at rdi
	mov	ecx, 8
1:	mov	edx, eax
	and	edx, 15
	add	edx, 'a'
	mov	[rdi], dl
	inc	rdi
	shr	eax, 4
	loop	1b
	mov	byte ptr [rdi], 10
	inc	rdi
	ret
	.size	print, . - print

function fold					# hashes flags and registers, and changes none
	pushfq
	.irp	register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15, rsp
	push	\register
	.endr
	vpxor	ymm15, ymm0, ymm1
	vpxor	ymm15, ymm15, ymm2
	sub	rsp, 32
	vmovdqu	[rsp], ymm15
	mov	rsi, rsp
	digest	HASH, 21
	add	rsp, 40
	.irp	register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
	pop	\register
	.endr
	popfq
	ret
	.size	fold, . - fold

function skip_fault				# the faulting instruction is always eight bytes long
	add	qword ptr [rdx + 168], 8
	lea	rsi, [rdx + 40]
	digest	HASH, 16
	ret
	.size	skip_fault, . - skip_fault

function tick					# hashes the interrupted registers and rip
	lea	rsi, [rdx + 40]
	digest	TICKS, 17
	ret
	.size	tick, . - tick

function restore
	mov	eax, 15
	syscall
	.size	restore, . - restore

# FUNCTIONS

.if !COPIED
	.data
.endif
	.balign	64
local:	.fill	512, 1, 0x5a
finish:
	.section .note.GNU-stack, "", @progbits
