// build: gcc -O2 -g -pthread
// A folder lists each name once, with the inode number that stat gives, also after seekdir and rewinddir.
#include "check.h"
#include <dirent.h>
#include <sys/stat.h>

enum { FILES = 2000 };

int main(void)
{
    char name[100];
    CHECK(mkdir("folder", 0700) == 0 && chdir("folder") == 0);
    for (int i = 0; i < FILES; i++) CHECK(sprintf(name, "file-%d", i) && close(creat(name, 0600)) == 0);

    DIR *folder = opendir(".");
    for (int i = 0; i < FILES / 2; i++) readdir(folder);
    long middle = telldir(folder);
    strcpy(name, readdir(folder)->d_name);
    while (readdir(folder)) {}
    seekdir(folder, middle);
    CHECK(!strcmp(name, readdir(folder)->d_name));

    rewinddir(folder);
    int removed = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (entry->d_name[0] == '.') continue;
        CHECK(stat(entry->d_name, &status) == 0 && status.st_ino == entry->d_ino && unlink(entry->d_name) == 0);
        removed++;
    }
    CHECK(removed == FILES && rmdir("../folder") == 0);
    return passed();
}
