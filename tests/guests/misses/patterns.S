/* Access patterns whose misses follow from the default geometry: D1 has 64 sets of 8 lines of 64 bytes, and the
 * DTLB 16 sets of 4 pages. Each function walks memory that nothing else touches. They are entered by jumps, so that
 * no stack access disturbs the counts.
 *
 * Build: gcc -nostdlib -static -g patterns.S
 */

/* Reads \count places that lie \stride bytes apart, from \offset into an array of its own, \rounds times over. */
.macro	walk name, count, stride, rounds, offset=0
	.bss
	.balign	0x10000
	.type	\name\()_array, @object
\name\()_array:
	.skip	\count * \stride + 64
	.size	\name\()_array, . - \name\()_array

	.text
	jmp	\name
	.type	\name, @function
\name:
	mov	$\rounds, %edx
1:
	lea	\name\()_array + \offset(%rip), %rsi
	mov	$\count, %ecx
2:
	mov	(%rsi), %rax
	add	$\stride, %rsi
	dec	%ecx
	jnz	2b
	dec	%edx
	jnz	1b
	.size	\name, . - \name
.endm

	.text
	.globl	_start
	.type	_start, @function
_start:
	nop
	.size	_start, . - _start

	walk	eight_in_a_set, 8, 4096, 10
	walk	nine_in_a_set, 9, 4096, 10
	walk	larger_than_d1, 1024, 64, 3
	walk	seventeen_in_an_ll_set, 17, 0x80000, 2
	walk	pages_beyond_dtlb, 128, 4096, 3
	walk	pages_beyond_stlb, 2048, 4096, 2
	walk	across_lines, 10, 128, 2, 60

	mov	$60, %eax
	xor	%edi, %edi
	syscall

	.section .note.GNU-stack, "", @progbits
