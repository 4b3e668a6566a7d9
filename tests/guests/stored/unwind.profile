# callgrind format
version: 1
creator: rgrind-0.1.0
cmd:  /guests/c31cb30a008d3a66/unwind
part: 1

desc: I1 cache: 32768 B, 64 B, 8-way associative
desc: D1 cache: 32768 B, 64 B, 8-way associative
desc: LL cache: 8388608 B, 64 B, 16-way associative
desc: Timerange: Basic block 0 - 30
desc: Trigger: Program termination
desc: Counting rules: 1
desc: CPU: x86-64-v3
desc: Clock: virtual
desc: Seed: 0
desc: Date: real
desc: Secure randomness: real
desc: Environment: clean
desc: Hazards: none

positions: line
events: Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw Bc Bcm Bi Bim Ge
summary: 66 13 26 9 0 2 9 0 2 3 2 3 1 0

ob=(1) /guests/c31cb30a008d3a66/unwind
fl=(1) /tests/guests/exact/unwind.S
fn=(1) (below main)
14 1 0 0 1 0 0 1
+1 1 0 1 0 0 1 0 0 1
+1 1 0 1
+1 1
+1 1
+1 1
cfn=(2) catcher
calls=1 +7
-4 51 10 21 5 0 1 5 0 1 3 2 3 1
cfn=(3) skipper
calls=1 +65
+1 9 3 3 3 0 0 3

fn=(4) afterwards
72 4 0 0 1 0 0 1
+1 4 4

fn=(2)
26 1 0 0 1 0 0 1
+1 1
+2 3
+1 3 0 3 0 0 1 0 0 1
+1 3 0 3
+1 3 0 3
+3 3 0 3
+1 3
+1 3 0 0 0 0 0 0 0 0 3 2
+1 1 1
cfn=(5) outer
calls=3 +7
-6 21 6 9 3 0 0 3 0 0 0 0 3 1
cfn=(4)
calls=3 +40
+3 6 3 0 1 0 0 1

fn=(6) double_return
98 1 0 0 1 0 0 1
+1 1 1

fn=(7) inner
54 3 0 0 1 0 0 1
+1 3 0 3
cfn=(8) thrower
calls=3 +8
* 9 6 0 1 0 0 1 0 0 0 0 3 1

fn=(5)
45 3 0 3 1 0 0 1
+1 3 0 3
cfn=(7)
calls=3 +8
* 15 6 3 2 0 0 2 0 0 0 0 3 1

fn=(9) skipped
89 1 0 0 1 0 0 1
+1 1 0 1
cfn=(6)
calls=1 +8
* 2 1 0 1 0 0 1

fn=(3)
80 1 0 1 1 0 0 1
+1 1 0 1
+1 1 1
cfn=(9)
calls=1 +7
-2 4 1 1 2 0 0 2
cfn=(4)
calls=1 -8
+1 2 1

fn=(8)
63 3 3 0 1 0 0 1
+1 3 3
+1 3 0 0 0 0 0 0 0 0 0 0 3 1

#rgrind1 build 10376 1798183989	0b40ed1b688c9fa07df2919081f6dc545f3f6227	/guests/c31cb30a008d3a66/unwind
totals: 66 13 26 9 0 2 9 0 2 3 2 3 1 0
