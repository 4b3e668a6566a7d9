// build: gcc -O2 -g -pthread
// One thread's page fault is served by another.
#include "check.h"
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

static int faults;
static char content[PAGE] = "served";

static void *serve(void *unused)
{
    struct uffd_msg fault;
    CHECK(read(faults, &fault, sizeof fault) == sizeof fault);
    struct uffdio_copy copy = {.dst = fault.arg.pagefault.address & -PAGE, .src = (long)content, .len = PAGE};
    CHECK(ioctl(faults, UFFDIO_COPY, &copy) == 0);
    return NULL;
}

int main(void)
{
    faults = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    if (faults < 0) return printf("the host refuses userfaultfd with error %d\n", errno), 0;
    volatile unsigned char *page = map(PAGE, PROT_READ | PROT_WRITE);
    CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(ioctl(faults, UFFDIO_REGISTER, &(struct uffdio_register){{(long)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING}) == 0);
    keep_busy();
    pthread_t server = spawn(serve, NULL);
    CHECK(*page == 's');
    join(server);
    return passed();
}
