# callgrind format
version: 1
creator: rgrind-0.1.0
cmd:  /guests/f9914728c15ca560/shapes
part: 1

desc: I1 cache: 32768 B, 64 B, 8-way associative
desc: D1 cache: 32768 B, 64 B, 8-way associative
desc: LL cache: 8388608 B, 64 B, 16-way associative
desc: Timerange: Basic block 0 - 35001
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
summary: 139605 2088 32815 14 2049 4099 14 0 4099 34897 44 0 0 7

ob=(1) /guests/f9914728c15ca560/shapes
fl=(1) /tests/guests/options/shapes.S
fn=(1) (below main)
18 1 0 0 1 0 0 1
+1 1 0 1 0 0 1 0 0 1
+1 1
+1 1
+1 1
cfn=(2) main
calls=1 +4
-3 139600 2088 32814 13 2049 4098 13 0 4098 34897 44 0 0 7

fn=(3) atomics
90 1 0 0 1 0 0 1
+1 7 0 7 0 0 1 0 0 1 0 0 0 0 7
+1 7
+1 7
+1 7 0 0 0 0 0 0 0 0 7 6
+1 1 1

fn=(4) direct
59 1 0 0 1 0 0 1
+1 1 0 0 0 0 0 0 0 0 1
+1 1 0 1
+1 1 0 1
+1 1 1
cfn=(5) direct'2
calls=1 -4
-2 27 8 7 0 0 0 0 0 0 4 1
cfn=(6) leaf
calls=1 -6
+1 2 1

fn=(5)
59 4
+1 4 0 0 0 0 0 0 0 0 4 1
+1 3 0 3
+1 4 0 4
+1 4 4
cfn=(5)
calls=3 -4
-2 39 12 9 0 0 0 0 0 0 6 3
cfn=(6)
calls=4 -6
+1 8 4

fn=(7) jumps
77 1 0 0 1 0 0 1
+1 1
+2 30
+1 30 0 0 0 0 0 0 0 0 30 3
+1 23
+1 23
+1 7
+1 30
+1 30 0 0 0 0 0 0 0 0 30 11
+1 1 1

fn=(6)
55 12 0 0 1 0 0 1
+1 12 12

fn=(8) left
41 2 0 2 1 0 0 1
+1 2 2
cfn=(9) shared
calls=2 +8
-1 14 6 4 2 0 0 2

fn=(2)
26 1 0 1 1 0 0 1
+1 1 0 1
+1 1 0 1
+1 1
+1 1 0 1
+1 1
+1 1 0 1
+1 1 0 1
+1 1 0 1
+1 1 0 1
+1 1 0 1
+1 1 0 1
+1 1 1
cfn=(8)
calls=1 +3
-12 9 4 3 3 0 0 3
cfn=(10) right
calls=1 +19
+1 12 5 4 1 0 0 1
cfn=(8)
calls=1 +14
+1 9 4 3
cfn=(4)
calls=1 +31
+2 34 10 9 1 0 0 1 0 0 5 1
cfn=(11) ping
calls=1 +36
+2 33 11 10 2 0 1 2 0 1 6 1
cfn=(7)
calls=1 +45
+1 176 1 0 1 0 0 1 0 0 60 14
cfn=(3)
calls=1 +57
+1 30 1 7 1 0 1 1 0 1 7 6 0 0 7
cfn=(12) system_calls
calls=1 +64
+1 14 1 0 1 0 0 1 0 0 3 2
cfn=(13) write_all
calls=1 +71
+1 131075 1 32768 1 1 4096 1 0 4096 32768 10
cfn=(14) read_sparsely
calls=1 +79
+1 8195 2049 0 1 2048 0 1 0 0 2048 10

fn=(11)
66 1 0 0 1 0 0 1
+1 1 0 0 0 0 0 0 0 0 1
+1 1 0 1
+2 1 1
cfn=(15) pong
calls=1 +3
-2 29 10 9 1 0 1 1 0 1 5 1

fn=(16) ping'2
66 5
+1 5 0 0 0 0 0 0 0 0 5 1
+1 4 0 4 0 0 1 0 0 1
+2 5 5
cfn=(17) pong'2
calls=4 +3
-2 56 20 16 0 0 2 0 0 2 10 4

fn=(15)
73 1 0 1 1 0 0 1
+1 1 1
cfn=(16)
calls=1 -8
-1 27 9 8 0 0 1 0 0 1 5 1

fn=(17)
73 4 0 4
+1 4 4
cfn=(16)
calls=4 -8
-1 48 16 12 0 0 2 0 0 2 10 4

fn=(14)
115 1 0 0 1 0 0 1
+1 1
+1 2048 2048 0 0 2048
+1 2048
+1 2048
+1 2048 0 0 0 0 0 0 0 0 2048 10
+1 1 1

fn=(10)
45 1 0 1 1 0 0 1
+1 1 0 1
+1 1 1
cfn=(9)
calls=1 +3
-2 7 3 2
cfn=(6)
calls=1 +10
+1 2 1

fn=(9)
50 3 0 3 1 0 0 1
+1 3 0 3
+1 3 3
cfn=(6)
calls=3 +3
-2 6 3 0 1 0 0 1
cfn=(6)
calls=3 +5
+1 6 3

fn=(12)
98 1 0 0 1 0 0 1
+1 3
+1 3
+1 3
+1 3 0 0 0 0 0 0 0 0 3 2
+1 1 1

fn=(13)
106 1 0 0 1 0 0 1
+1 1
+1 32768 0 32768 0 0 4096 0 0 4096
+1 32768
+1 32768
+1 32768 0 0 0 0 0 0 0 0 32768 10
+1 1 1 0 0 1

#rgrind1 build 10720 1798185700	9ffd676ecbd2be299372ee5fbb7d97e453300b3e	/guests/f9914728c15ca560/shapes
totals: 139605 2088 32815 14 2049 4099 14 0 4099 34897 44 0 0 7
