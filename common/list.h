/* Intrusive doubly linked lists. A zeroed link is on no list, and a zeroed list is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct link {
    struct link *next;
    struct link *previous;
};

/* It must not move once it has been used. */
struct list {
    struct link ends;
};

static inline void *link_owner(const void *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The item after `link`, or NULL at the end. */
static inline struct link *list_after(const struct list *list, const struct link *link)
{
    return link->next == &list->ends ? NULL : link->next;
}

#define LIST_HEAD_OF(list, type, member) \
    ((type *)link_owner(list_after(list, &(list)->ends), offsetof(type, member)))

/* The body may take the item that it is given off the list, and no other. */
#define LIST_FOREACH(item, list, type, member)                                                        \
    for (type *item = LIST_HEAD_OF(list, type, member), *item##_next = NULL;                          \
         (item) &&                                                                                    \
         (item##_next = link_owner(list_after(list, &(item)->member), offsetof(type, member)), true); \
         (item) = item##_next)

static inline bool list_is_empty(const struct list *list)
{
    return !list_after(list, &list->ends);
}

static inline bool link_is_listed(const struct link *link)
{
    return link->next != NULL;
}

/* Accepts a link that is on no list. */
static inline void link_remove(struct link *link)
{
    if (!link->next)
        return;
    link->next->previous = link->previous;
    link->previous->next = link->next;
    *link = (struct link){0};
}

/* Moves the link here from wherever it was. */
static inline void list_append(struct list *list, struct link *link)
{
    link_remove(link);
    if (!list->ends.next)
        list->ends.next = list->ends.previous = &list->ends;
    *link = (struct link){&list->ends, list->ends.previous};
    link->previous->next = link;
    list->ends.previous = link;
}
