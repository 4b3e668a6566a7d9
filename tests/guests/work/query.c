// build: gcc -O2 -g -static
// libs: -lsqlite3 -lm
// Runs its argument as SQL.
#include <sqlite3.h>

int main(int argc, char **argv) {
    sqlite3 *database;
    return sqlite3_open(":memory:", &database) || sqlite3_exec(database, argv[1], 0, 0, 0);
}
