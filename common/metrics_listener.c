/* The HTTP listener for /metrics, /healthz and /readyz. It has one thread, which sleeps until asked. */
#include "common/clock.h"
#include "common/escape.h"
#include "common/log.h"
#include "common/metrics.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS_MAX 16
#define CONNECTION_IDLE_SECONDS 10
#define LOOP_SILENCE_MAX MINUTES

GAUGE(build_info, "logonce_build_info", "Always 1; the label holds the version.", "version");
GAUGE(healthy, "logonce_healthy", "1 while /healthz passes.");
GAUGE(stalled, "logonce_stalled_seconds", "How long the present trouble has lasted; 0 if there is none.");
COUNTER(cpu_time, "process_cpu_seconds_total", "CPU time used.");
GAUGE(resident, "process_resident_memory_bytes", "Resident memory.");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool started;
    int64_t trouble_since;
    int64_t reported_at;
    int64_t stall_after;
    struct buf cause;
} health;

/* Loaded on first use: with the TLS library that it brings along, it is a seventh of the agent's memory. */
#define HTTP_LIBRARY "libmicrohttpd.so.12"
#define HTTP_CALL(function) ((typeof(&(function)))allocated(dlsym(http_library, #function)))

static void *http_library;
static struct MHD_Daemon *daemon_running;
static char *listening_on;

void metrics_report_health(bool started, int64_t trouble_lasted, struct span cause)
{
    pthread_mutex_lock(&lock);
    health.started = started;
    health.reported_at = clock_now();
    health.trouble_since = trouble_lasted ? health.reported_at - trouble_lasted : 0;
    health.cause.len = 0;
    buf_add(&health.cause, cause);
    pthread_mutex_unlock(&lock);
}

/* Says in `verdict` why the check fails, or "ok". */
static bool judge_health(bool for_readiness, struct buf *verdict)
{
    pthread_mutex_lock(&lock);
    int64_t now = clock_now();
    int64_t lasted = health.trouble_since ? now - health.trouble_since : 0;
    metric_set(&stalled, lasted);
    bool passes = false;
    if (now - health.reported_at > MAX(health.stall_after, LOOP_SILENCE_MAX)) {
        buf_printf(verdict, "the main loop has been stuck for %d s",
                   (int)((now - health.reported_at) / SECONDS));
    } else if (lasted && (for_readiness || lasted >= health.stall_after)) {
        buf_printf(verdict, "stalled for %d s: ", (int)(lasted / SECONDS));
        escape_terminal(verdict, buf_span(&health.cause));
    } else {
        passes = health.started || !for_readiness;
        buf_add(verdict, passes ? SPAN("ok") : SPAN("starting"));
    }
    pthread_mutex_unlock(&lock);
    buf_add_char(verdict, '\n');
    return passes;
}

static void measure_process(void)
{
    AUTO_BUF text = {0};
    metric_set(&healthy, judge_health(false, &text));
    series_set(metric_series(&build_info, LOGONCE_VERSION, NULL), 1);
    metric_set(&cpu_time, clock() / (CLOCKS_PER_SEC / SECONDS));
    text.len = 0;
    if (buf_add_file(&text, "/proc/self/statm", KIB) == 0 && strchr(buf_text(&text), ' '))
        metric_set(&resident, strtoll(strchr(text.data, ' '), NULL, 10) * sysconf(_SC_PAGESIZE));
}

static unsigned answer(const char *method, const char *url, struct buf *body)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    bool for_readiness = strcmp(url, "/readyz") == 0;
    if (for_readiness || strcmp(url, "/healthz") == 0)
        return judge_health(for_readiness, body) ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
    if (strcmp(url, "/metrics") != 0) {
        buf_add(body, SPAN("Try /metrics, /healthz or /readyz.\n"));
        return MHD_HTTP_NOT_FOUND;
    }
    measure_process();
    metrics_render(body);
    return MHD_HTTP_OK;
}

static enum MHD_Result on_request(UNUSED void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, UNUSED const char *version, UNUSED const char *upload,
                                  UNUSED size_t *upload_size, UNUSED void **state)
{
    AUTO_BUF body = {0};
    unsigned status = answer(method, url, &body);
    struct MHD_Response *response =
        allocated(HTTP_CALL(MHD_create_response_from_buffer)(body.len, body.data, MHD_RESPMEM_MUST_COPY));
    HTTP_CALL(MHD_add_response_header)(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = HTTP_CALL(MHD_queue_response)(connection, status, response);
    HTTP_CALL(MHD_destroy_response)(response);
    return result;
}

/* "host:port", "[::1]:port" or ":port". Returns the port, or NULL. */
static const char *split_address(const char *address, struct span *host)
{
    const char *colon = strrchr(address, ':');
    uint64_t port;
    if (!colon || !span_to_u64(span_of(colon + 1), &port) || port == 0 || port > UINT16_MAX)
        return NULL;
    *host = span_between(address, colon);
    if (span_starts_with(*host, SPAN("[")) && span_ends_with(*host, SPAN("]")))
        *host = span_between(address + 1, colon - 1);
    return memchr(host->data, '/', host->len) ? NULL : colon + 1;
}

static bool check_metrics(void *section, struct conf_check *check)
{
    const struct metrics_config *config = section;
    struct span host;
    return !config->listen || split_address(config->listen, &host) ||
           conf_refuse(check, "listen", "expected host:port, such as 127.0.0.1:9480");
}

const struct conf_table metrics_table = CONF_TABLE(
    struct metrics_config, check_metrics,
    {"listen", CONF_AT(struct metrics_config, listen, CONF_STRING),
     .help = "The host:port that serves /metrics, /healthz and /readyz. Without it nothing listens."},
    {"stall_after", CONF_AT(struct metrics_config, stall_after, CONF_DURATION), .fallback = "1m",
     .help = "How long a trouble lasts before /healthz fails."});

/* Returns a listening socket, or -1 with the cause. */
static int listen_on(const char *address, const char **cause)
{
    struct span host_text = SPAN("");
    const char *port = split_address(address, &host_text);
    AUTO_FREE char *host = xstrndup(host_text.data, host_text.len);
    struct addrinfo *found;
    int failure = getaddrinfo(*host ? host : NULL, port,
                              &(struct addrinfo){.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, &found);
    if (failure) {
        *cause = gai_strerror(failure);
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool listens = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, CONNECTIONS_MAX) == 0;
    *cause = strerror(errno);
    freeaddrinfo(found);
    if (!listens && fd >= 0)
        close(fd);
    return listens ? fd : -1;
}

static bool start_listener(const char *address, const char **cause)
{
    if (!http_library && !(http_library = dlopen(HTTP_LIBRARY, RTLD_NOW))) {
        *cause = dlerror();
        return false;
    }
    int fd = listen_on(address, cause);
    if (fd < 0)
        return false;
    daemon_running = allocated(HTTP_CALL(MHD_start_daemon)(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, NULL, MHD_OPTION_LISTEN_SOCKET,
        fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
        CONNECTION_IDLE_SECONDS, MHD_OPTION_END));
    listening_on = xstrdup(address);
    return true;
}

/* The old listener goes first, since the new address may overlap it. */
static bool move_listener(const char *address)
{
    AUTO_FREE char *old = listening_on ? xstrdup(listening_on) : NULL;
    const char *cause;
    metrics_stop();
    if (!address || start_listener(address, &cause))
        return true;
    log_error("cannot listen for metrics on %s: %s", address, cause);
    if (old && !start_listener(old, &cause))
        log_error("cannot listen for metrics on %s again: %s", old, cause);
    return false;
}

bool metrics_configure(const struct metrics_config *config)
{
    pthread_mutex_lock(&lock);
    health.stall_after = config->stall_after;
    health.reported_at = clock_now();
    pthread_mutex_unlock(&lock);
    return span_equal(span_of(config->listen), span_of(listening_on)) || move_listener(config->listen);
}

void metrics_stop(void)
{
    if (daemon_running)
        HTTP_CALL(MHD_stop_daemon)(daemon_running);
    daemon_running = NULL;
    free(listening_on);
    listening_on = NULL;
}
