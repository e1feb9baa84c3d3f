/* The structs through which LiteRT and TensorFlow Lite talk to a delegate. They have the layout of
 * tflite/core/c/common.h and its names for the fields that are used here. A struct that only LiteRT allocates stops
 * after the last of those.
 *
 * cffi reads this file without its preprocessor lines, so it holds only plain declarations. */
#ifndef GI_LITERT_ABI_H
#define GI_LITERT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { kTfLiteOk = 0, kTfLiteError = 1 } TfLiteStatus;

enum {
    kTfLiteFloat32 = 1,
    kTfLiteInt32 = 2,
    kTfLiteUInt8 = 3,
    kTfLiteInt64 = 4,
    kTfLiteBool = 6,
    kTfLiteInt16 = 7,
    kTfLiteInt8 = 9,
    kTfLiteFloat16 = 10,
    kTfLiteFloat64 = 11
};
enum { kTfLiteMmapRo = 1, kTfLiteDynamic = 4 };
enum { kTfLiteAffineQuantization = 1, kTfLiteBlockwiseQuantization = 2 };
enum { kTfLiteDimDense = 0 };
enum { kTfLiteBuiltinCustom = 32 };
enum { kTfLiteDelegateFlagsAllowDynamicTensors = 1 };

typedef struct TfLiteContext TfLiteContext;
typedef struct TfLiteDelegate TfLiteDelegate;

typedef struct {
    int size;
    int data[];
} TfLiteIntArray;

typedef struct {
    int size;
    float data[];
} TfLiteFloatArray;

typedef struct {
    TfLiteFloatArray *scale;
    TfLiteIntArray *zero_point;
    int32_t quantized_dimension;
} TfLiteAffineQuantization;

/* The first two are indices of tensors. */
typedef struct {
    int32_t scale, zero_point, blocksize;
} TfLiteBlockwiseQuantization;

typedef struct {
    int format, dense_size;
    TfLiteIntArray *array_segments, *array_indices;
} TfLiteDimensionMetadata;

typedef struct {
    TfLiteIntArray *traversal_order, *block_map;
    TfLiteDimensionMetadata *dim_metadata;
    int dim_metadata_size;
} TfLiteSparsity;

/* LiteRT keeps these in an array, so the size has to be exact. */
typedef struct {
    int type;
    void *data;
    TfLiteIntArray *dims;
    float scale;
    int32_t zero_point;
    int allocation_type;
    size_t bytes;
    const void *allocation;
    const char *name;
    TfLiteDelegate *delegate;
    int buffer_handle;
    bool data_is_stale, is_variable;
    struct {
        int type;
        void *params;
    } quantization;
    TfLiteSparsity *sparsity;
    const TfLiteIntArray *dims_signature;
} TfLiteTensor;

typedef struct {
    TfLiteIntArray *inputs, *outputs, *intermediates, *temporaries;
    void *user_data, *builtin_data;
    const void *custom_initial_data;
    int custom_initial_data_size;
    TfLiteDelegate *delegate;
} TfLiteNode;

/* It is passed by value, so the size has to be exact: on 32-bit Arm and x86 the arguments after it follow it on the
 * stack. These are the fields of TensorFlow Lite 2.14 and of every release since. */
typedef struct {
    void *(*init)(TfLiteContext *context, const char *buffer, size_t length);
    void (*free)(TfLiteContext *context, void *user_data);
    TfLiteStatus (*prepare)(TfLiteContext *context, TfLiteNode *node);
    TfLiteStatus (*invoke)(TfLiteContext *context, TfLiteNode *node);
    void *profiling_string;
    int32_t builtin_code;
    const char *custom_name;
    int version;
    void *registration_external, *async_kernel;
    uint64_t inplace_operator;
} TfLiteRegistration;

/* The ops that one node replaces. It is also the `buffer` of a delegate kernel's `init`. */
typedef struct {
    TfLiteDelegate *delegate;
    TfLiteIntArray *nodes_to_replace, *input_tensors, *output_tensors;
} TfLiteDelegateParams;

struct TfLiteContext {
    size_t tensors_size;
    TfLiteStatus (*GetExecutionPlan)(TfLiteContext *context, TfLiteIntArray **nodes);
    TfLiteTensor *tensors;
    void *impl_;
    /* It takes over `shape`, and later frees it with `free`. */
    TfLiteStatus (*ResizeTensor)(TfLiteContext *context, TfLiteTensor *tensor, TfLiteIntArray *shape);
    void (*ReportError)(TfLiteContext *context, const char *format, ...);
    void *AddTensors;
    TfLiteStatus (*GetNodeAndRegistration)(TfLiteContext *context, int index, TfLiteNode **node,
                                           TfLiteRegistration **registration);
    TfLiteStatus (*ReplaceNodeSubsetsWithDelegateKernels)(TfLiteContext *context, TfLiteRegistration registration,
                                                          const TfLiteIntArray *nodes, TfLiteDelegate *delegate);
    int recommended_num_threads;
    void *GetExternalContext, *SetExternalContext;
    bool allow_fp32_relax_to_fp16;
    void *profiler, *AllocatePersistentBuffer, *AllocateBufferForEval, *RequestScratchBufferInArena, *GetScratchBuffer;
    void *ResizeTensorExplicit;
    TfLiteStatus (*PreviewDelegatePartitioning)(TfLiteContext *context, const TfLiteIntArray *nodes,
                                                TfLiteDelegateParams **parts, int *count);
    void *GetTensor, *GetEvalTensor;
    TfLiteStatus (*GetModelMetadata)(const TfLiteContext *context, const char *name, const char **bytes, size_t *size);
};

/* LiteRT only gets its address, so it can have spare zeros for the fields that later releases add. */
struct TfLiteDelegate {
    void *data_;
    TfLiteStatus (*Prepare)(TfLiteContext *context, TfLiteDelegate *delegate);
    void *CopyFromBufferHandle, *CopyToBufferHandle, *FreeBufferHandle;
    int64_t flags;
    void *opaque_delegate_builder;
    uint64_t spare[8];
};

#endif
