# callgrind format
version: 1
creator: rgrind-0.1.0
cmd:  /guests/b3a453e5c2c07a45/machine
part: 1

desc: I1 cache: 32768 B, 64 B, 8-way associative
desc: D1 cache: 32768 B, 64 B, 8-way associative
desc: LL cache: 8388608 B, 64 B, 16-way associative
desc: Timerange: Basic block 0 - 179194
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
summary: 358444 176227 8 10 2 1 10 2 1 179180 66 0 0 0

ob=(1) /guests/b3a453e5c2c07a45/machine
fl=(1) /tests/guests/stored/machine.S
fn=(1) (below main)
33 7 0 7 1 0 1 1 0 1
+2 6 0 0 1 0 0 1
cfn=(2) clock
calls=1 +26
-2 1359 2 0 1 0 0 1 0 0 674 7
cfn=(3) counter
calls=1 +33
* 895 1 0 1 0 0 1 0 0 445 10
cfn=(4) mapping
calls=1 +22
* 1576 1 0 1 0 0 1 0 0 782 10
cfn=(5) processor
calls=1 +11
* 991 1 0 1 0 0 1 0 0 492 10
cfn=(6) processors
calls=1 +17
* 43 2 0 1 0 0 1 0 0 16 8
cfn=(7) schedule
calls=1 +37
* 352443 176218 0 1 1 0 1 1 0 176218 10
cfn=(8) seeded_bytes
calls=1 +6
* 1115 2 0 1 1 0 1 1 0 552 10

fn=(2)
61 6 0 0 1 0 0 1
+1 1 1
+1 1352 1 0 0 0 0 0 0 0 674 7

fn=(3)
66 1 0 0 1 0 0 1
+1 894 1 0 0 0 0 0 0 0 445 10

fn=(4)
55 1 0 0 1 0 0 1
+1 1
+1 6
+1 1568 1 0 0 0 0 0 0 0 782 10

fn=(5)
44 1 0 0 1 0 0 1
+1 1
+1 1
+1 988 1 0 0 0 0 0 0 0 492 10

fn=(6)
50 6 0 0 1 0 0 1
+1 1 1
+1 36 1 0 0 0 0 0 0 0 16 8

fn=(7)
70 6 0 0 1 0 0 1
+1 2
+1 2 0 0 0 0 0 0 0 0 2 1
+1 176217 176217 0 0 1 0 0 1
+1 176217 0 0 0 0 0 0 0 0 176217 10
+1 1 1
+1 1 0 1
+1 6 0 0 1 0 0 1

fn=(8)
39 6 0 0 1 0 0 1
+1 1 1 0 0 1 0 0 1
+1 1108 1 0 0 0 0 0 0 0 552 10

#rgrind1 build 10360 1798185503	055624e631633a3fed6d89732aa47d5b757efe5e	/guests/b3a453e5c2c07a45/machine
totals: 358444 176227 8 10 2 1 10 2 1 179180 66 0 0 0
