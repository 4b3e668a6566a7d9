/* Recursion, shared callees, jumps, atomics, system calls and cache misses, for comparing options with Callgrind's.
 * Outside _start it avoids everything that Callgrind is known to miscount. */

.macro	function name
	.balign	64, 0xcc
	.type	\name, @function
\name:
.endm

.macro	end name
	ret
	.size	\name, . - \name
.endm

	.text
	.globl	_start
function _start
	lea	stack_top(%rip), %rsp
	call	main
	mov	$60, %eax
	xor	%edi, %edi
	syscall
end _start

function main
	call	left
	call	right
	call	left
	mov	$5, %edi
	call	direct
	mov	$6, %edi
	call	ping
	call	jumps
	call	atomics
	call	system_calls
	call	write_all
	call	read_sparsely
end main

function left
	call	shared
end left

function right
	call	shared
	call	leaf
end right

function shared
	call	leaf
	call	leaf
end shared

function leaf
	nop
end leaf

function direct
	dec	%edi
	jz	1f
	call	direct
1:	call	leaf
end direct

function ping
	dec	%edi
	jz	1f
	call	pong
1:
end ping

function pong
	call	ping
end pong

function jumps
	mov	$30, %ecx
	jmp	1f			/* Callgrind forgets a branch in a block where it is never taken */
	ud2
1:	test	$3, %cl
	jz	2f
	inc	%r8
	jmp	3f
2:	dec	%r8
3:	dec	%ecx
	jnz	1b
end jumps

function atomics
	mov	$7, %ecx
1:	lock cmpxchg %rcx, counter(%rip)
	mfence
	dec	%ecx
	jnz	1b
end atomics

function system_calls
	mov	$3, %ebx
1:	mov	$102, %eax
	syscall
	dec	%ebx
	jnz	1b
end system_calls

function write_all
	lea	buffer(%rip), %rsi
	mov	$0x8000, %ecx
1:	mov	%rcx, (%rsi)
	add	$8, %rsi
	dec	%ecx
	jnz	1b
end write_all

function read_sparsely
	lea	buffer(%rip), %rsi
	mov	$0x800, %ecx
1:	add	(%rsi), %r8
	add	$128, %rsi
	dec	%ecx
	jnz	1b
end read_sparsely

	.data
counter: .quad	0

	.bss
	.balign	4096
	.skip	4096
stack_top:
buffer:	.skip	0x40000

	.section .note.GNU-stack, "", @progbits
