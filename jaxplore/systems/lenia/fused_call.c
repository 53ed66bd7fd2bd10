/* XLA's entry to fused.c, which picks the widest build that suits the CPU and the world. */

#include "fused.h"
#include "xla/ffi/api/c_api.h"

/* The most lanes that this CPU can run. The features are those of `WIDE` in kernel_build.py. */
int lenia_most_lanes(void) {
#ifdef HAS_WIDE_BUILDS
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? 16 : 8;
#endif
    return 4;
}

static Build *build_for(const Rule *rule, int lanes) {
    if (lanes > lenia_most_lanes()) lanes = lenia_most_lanes();
    while (rule->height % (2 * lanes) || rule->width % (2 * lanes)) lanes /= 2;
#ifdef HAS_WIDE_BUILDS
    if (lanes > 4) return lanes == 16 ? with_16_lanes : with_8_lanes;
#endif
    return with_4_lanes;
}

/* fused.py gives the buffers their shapes and types, and keeps each index in range. */
static XLA_FFI_Error *answer(XLA_FFI_CallFrame *frame, int lanes) {
    __auto_type extension = frame->extension_start; /* each jaxlib names its type otherwise */
    if (extension && extension->type == XLA_FFI_Extension_Metadata) {
        /* XLA refuses a minor version that is newer than its own, or too old. Minor versions only
         * add to the little that is used here, so this answers with that of the XLA that asks. */
        int minor = frame->api->api_version.minor_version;
        XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)extension)->metadata;
        metadata->api_version =
            (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, 0, XLA_FFI_API_MAJOR, minor};
        metadata->traits = 0;
        return 0;
    }
    XLA_FFI_Buffer **in = (XLA_FFI_Buffer **)frame->args.args;
    XLA_FFI_Buffer **out = (XLA_FFI_Buffer **)frame->rets.rets;
    Rule rule = {
        .channels = (int)in[0]->dims[0],
        .height = (int)in[0]->dims[1], .width = (int)in[0]->dims[2],
        .kernels = (int)in[1]->dims[0], .reach = (int)in[1]->dims[1], .quadrants = in[1]->data,
        .centre = in[2]->data, .spread = in[3]->data, .step = in[4]->data,
        .ceiling = *(float *)in[5]->data, .source = in[6]->data, .target = in[7]->data,
        .growth = *(int32_t *)in[8]->data, .updates = *(int32_t *)in[9]->data,
    };
    build_for(&rule, lanes)(&rule, in[0]->data, out[0]->data, out[1]->data);
    return 0;
}

XLA_FFI_Error *lenia_updates(XLA_FFI_CallFrame *frame) { return answer(frame, 16); }

/* With these, tests and benchmarks reach the narrower builds. */
XLA_FFI_Error *lenia_updates_in_8_lanes(XLA_FFI_CallFrame *frame) { return answer(frame, 8); }
XLA_FFI_Error *lenia_updates_in_4_lanes(XLA_FFI_CallFrame *frame) { return answer(frame, 4); }
