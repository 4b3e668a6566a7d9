// `heavy` is small and is called often enough to go through every tier, and to be inlined.
function heavy(rounds) {
  let total = 0;
  for (let i = 0; i < rounds; i++) total = (total + i * i) % 1009;
  return total;
}

function drive(calls) {
  let total = 0;
  for (let i = 0; i < calls; i++) total += heavy(500);
  return total;
}

console.log(drive(30000));
