/* The kernel's side of classes.h. */

#include "classes.h"

OSMetaClass::OSMetaClass(const char *name, const OSMetaClass *parent, u32 size)
    : name(name), parent(parent), size(size) {}

DEFINE_CLASS(OSObject, nullptr)
DEFINE_CLASS(IOService, &OSObject::gMetaClass)
DEFINE_CLASS(IOUserClient, &IOService::gMetaClass)

static u64 arena[0x100];
static u64 *next_free = arena;

APART void *OSObject::operator new(u64 size) { return (next_free += size / 8) - size / 8; }
void OSObject::free() { references = 0; }
bool IOService::start(IOService *given) { return (provider = given) != nullptr; }
void IOService::stop(IOService *) { provider = nullptr; }
u32 IOUserClient::clientClose() { return task = 0; }

extern "C" void __cxa_pure_virtual() { __builtin_trap(); }
