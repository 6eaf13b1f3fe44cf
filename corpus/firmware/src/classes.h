/* As much of IOKit's classes as a made-up kext needs. Each class has a metaclass, which knows its name, its parent's
 * metaclass and its size. */

using u32 = unsigned int;
using u64 = unsigned long;

#define APART __attribute__((noinline))
#define EXPORTED __attribute__((visibility("default")))

struct OSObject;

struct EXPORTED OSMetaClass {
    const char *name;
    const OSMetaClass *parent;
    u32 size;
    OSMetaClass(const char *name, const OSMetaClass *parent, u32 size);
    virtual OSObject *alloc() const = 0;
};

#define DECLARE_CLASS(Class)                                                                                           \
    static struct MetaClass : OSMetaClass {                                                                            \
        MetaClass();                                                                                                   \
        OSObject *alloc() const override;                                                                              \
    } gMetaClass;                                                                                                      \
    Class();                                                                                                           \
    virtual const OSMetaClass *getMetaClass() const

#define DEFINE_CLASS(Class, parent)                                                                                    \
    Class::MetaClass Class::gMetaClass;                                                                                \
    Class::MetaClass::MetaClass() : OSMetaClass(#Class, parent, sizeof(Class)) {}                                      \
    OSObject *Class::MetaClass::alloc() const { return new Class; }                                                    \
    Class::Class() {}                                                                                                  \
    const OSMetaClass *Class::getMetaClass() const { return &gMetaClass; }

struct EXPORTED OSObject {
    DECLARE_CLASS(OSObject);
    static void *operator new(u64 size);
    virtual void free();
    u32 references;
};

struct EXPORTED IOService : OSObject {
    DECLARE_CLASS(IOService);
    virtual bool start(IOService *provider);
    virtual void stop(IOService *provider);
    IOService *provider;
};

struct EXPORTED IOUserClient : IOService {
    DECLARE_CLASS(IOUserClient);
    virtual u32 clientClose();
    u64 task;
};
