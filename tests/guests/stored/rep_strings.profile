# callgrind format
version: 1
creator: rgrind-0.1.0
cmd:  /guests/01368bf68bb36ae9/rep_strings
part: 1

desc: I1 cache: 32768 B, 64 B, 8-way associative
desc: D1 cache: 32768 B, 64 B, 8-way associative
desc: LL cache: 8388608 B, 64 B, 16-way associative
desc: Timerange: Basic block 0 - 20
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
summary: 1393 1326 1206 14 1 40 14 1 40 1459 49 0 0 0

ob=(1) /guests/01368bf68bb36ae9/rep_strings
fl=(1) /tests/guests/exact/rep_strings.S
fn=(1) (below main)
14 1 0 0 1 0 0 1
+1 1
+1 1
+1 1
+1 1 0 1 0 0 1 0 0 1
+1 1
+1 1 0 1
+1 1
+1 1
+1 1
+1 1 0 1
+1 1
+1 1 0 0 1 0 0 1
+1 1
+1 1 0 1
+1 1
+1 1
+1 1
+1 1 0 1
+1 1 0 1
+1 1
+1 1
+1 1 0 0 1 0 0 1
+1 1 0 1
+1 1
+1 1
+1 1
+1 1 0 1
+1 1
+1 1
+1 1
+1 1 0 1
+1 1
+1 1 0 0 1 0 0 1
+1 1
+1 1 0 1
+1 1
+1 1
+1 1 0 1
+1 1
+1 1
+1 1
cfn=(2) count_zero
calls=1 +7
-37 3 1 0 1 0 0 1 0 0 1
cfn=(3) count_one
calls=1 +53
+2 4 2 1 1 1 1 1 1 1 2 1
cfn=(4) store_quads
calls=1 +60
+4 131 1 128 1 0 15 1 0 15 129 10
cfn=(5) copy_bytes
calls=1 +65
+4 1003 1001 1000 1 0 15 1 0 15 1001 10
cfn=(6) compare_equal
calls=1 +70
+4 103 201 0 1 0 0 1 0 0 201 6
cfn=(7) compare_early
calls=1 +75
+5 12 21 0 1 0 0 1 0 0 20 6
cfn=(8) compare_last
calls=1 +79
+4 12 21 0 1 0 0 1 0 0 20 4
cfn=(9) scan_early
calls=1 +84
+4 12 11 0 1 0 0 1 0 0 20 4
cfn=(10) copy_backward
calls=1 +89
+4 68 65 64 1 0 8 1 0 8 65 8
cfn=(11) unrepeated
calls=1 +95
+3 3 2 2 1 0 0 1

fn=(7)
107 1 0 0 1 0 0 1
+1 10 20 0 0 0 0 0 0 0 20 6
+1 1 1

fn=(6)
98 1 0 0 1 0 0 1
+1 101 200 0 0 0 0 0 0 0 201 6
+1 1 1

fn=(8)
116 1 0 0 1 0 0 1
+1 10 20 0 0 0 0 0 0 0 20 4
+1 1 1

fn=(10)
134 1 0 0 1 0 0 1
+1 65 64 64 0 0 8 0 0 8 65 8
+1 1
+1 1 1

fn=(5)
89 1 0 0 1 0 0 1
+1 1001 1000 1000 0 0 15 0 0 15 1001 10
+1 1 1

fn=(3)
71 1 0 0 1 0 0 1
+1 2 1 1 0 1 1 0 1 1 2 1
+1 1 1

fn=(2)
62 1 0 0 1 0 0 1
+1 1 0 0 0 0 0 0 0 0 1
+1 1 1

fn=(9)
125 1 0 0 1 0 0 1
+1 10 10 0 0 0 0 0 0 0 20 4
+1 1 1

fn=(4)
80 1 0 0 1 0 0 1
+1 129 0 128 0 0 15 0 0 15 129 10
+1 1 1

fn=(11)
144 1 1 1 1 0 0 1
+1 1 0 1
+1 1 1

#rgrind1 build 10640 1798183988	9f47ad10602c31c9ea28037fef22de0863728538	/guests/01368bf68bb36ae9/rep_strings
totals: 1393 1326 1206 14 1 40 14 1 40 1459 49 0 0 0
