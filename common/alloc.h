/* Memory. There is one out-of-memory policy: say so and abort. A restart loses nothing. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointee)
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* Inlines all that a hot function calls, across files where the build has LTO. */
#define FLATTEN __attribute__((flatten))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PACKED __attribute__((packed))
#define UNUSED __attribute__((unused))
#define NEVER_NULL __attribute__((returns_nonnull))

/* Passes through what a library allocated, or aborts where it returned NULL. */
NEVER_NULL void *allocated(void *memory);

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *memory, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t len);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);

static inline void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}

/* A growable array; zeroed is empty. Growing moves the items. */
#define VEC(type)     \
    struct {          \
        type *items;  \
        size_t count; \
        size_t room;  \
    }
/* Where the next item goes, for filling it in place; the caller then adds to `count`. */
#define VEC_NEXT(vec)                                                                                     \
    (((vec)->items = vec_grow((vec)->items, (vec)->count, &(vec)->room, sizeof(typeof(*(vec)->items)))) + \
     (vec)->count)
#define VEC_PUSH(vec, ...)                            \
    do {                                              \
        (void)VEC_NEXT(vec);                          \
        (vec)->items[(vec)->count++] = (__VA_ARGS__); \
    } while (0)
#define VEC_FOREACH(item, vec) \
    for (__auto_type item = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)
#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->room = 0)

NEVER_NULL void *vec_grow(void *items, size_t count, size_t *room, size_t item_size);
