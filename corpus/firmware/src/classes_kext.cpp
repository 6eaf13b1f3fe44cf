/* A made-up kext of three classes. Built with -fapple-kext, it calls a superclass through that class's vtable. */

#include "classes.h"

struct ToyEngine : IOService {
    DECLARE_CLASS(ToyEngine);
    bool start(IOService *provider) override;
    virtual void power(bool on);
    u64 is_on;
};

struct ToyEngineH13 : ToyEngine {
    DECLARE_CLASS(ToyEngineH13);
    void power(bool on) override;
    u64 queues[8];
};

struct ToyUserClient : IOUserClient {
    DECLARE_CLASS(ToyUserClient);
    u32 clientClose() override;
    ToyEngine *engine;
};

DEFINE_CLASS(ToyEngine, &IOService::gMetaClass)
DEFINE_CLASS(ToyEngineH13, &ToyEngine::gMetaClass)
DEFINE_CLASS(ToyUserClient, &IOUserClient::gMetaClass)

bool ToyEngine::start(IOService *provider) {
    if (!IOService::start(provider))
        return false;
    power(true);
    return true;
}

APART void ToyEngine::power(bool on) { is_on = on; }

void ToyEngineH13::power(bool on) {
    ToyEngine::power(on);
    queues[0] = 0;
}

u32 ToyUserClient::clientClose() {
    engine->power(false);
    IOUserClient::stop(engine);
    return IOUserClient::clientClose();
}
