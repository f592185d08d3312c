#include "runtime/calls/curl_library.hpp"

#include <dlfcn.h>

#include <cellflow/error.hpp>
#include <string>

namespace cellflow::detail {
namespace {

[[noreturn]] void throw_cannot_load_curl() {
  const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one message for each thread
  throw Error(std::string("http needs libcurl 7.80 or later (on Debian: apt-get install libcurl4): ") +
              (reason != nullptr ? reason : "it cannot be started"));
}

Curl load_curl() {
  void* const handle = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw_cannot_load_curl();
  const auto find = [handle]<class Function>(const char* name, Function*& function) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): this is how dlsym() gives a function
    function = reinterpret_cast<Function*>(dlsym(handle, name));
    if (function == nullptr) throw_cannot_load_curl();
  };
  Curl curl{};
  find("curl_easy_cleanup", curl.easy_cleanup);
  find("curl_easy_escape", curl.easy_escape);
  find("curl_easy_getinfo", curl.easy_getinfo);
  find("curl_easy_init", curl.easy_init);
  find("curl_easy_setopt", curl.easy_setopt);
  find("curl_easy_strerror", curl.easy_strerror);
  find("curl_free", curl.free);
  find("curl_multi_add_handle", curl.multi_add_handle);
  find("curl_multi_cleanup", curl.multi_cleanup);
  find("curl_multi_info_read", curl.multi_info_read);
  find("curl_multi_init", curl.multi_init);
  find("curl_multi_remove_handle", curl.multi_remove_handle);
  find("curl_multi_setopt", curl.multi_setopt);
  find("curl_multi_socket_action", curl.multi_socket_action);
  find("curl_multi_strerror", curl.multi_strerror);
  find("curl_slist_append", curl.slist_append);
  find("curl_slist_free_all", curl.slist_free_all);
  find("curl_url", curl.url);
  find("curl_url_cleanup", curl.url_cleanup);
  find("curl_url_get", curl.url_get);
  find("curl_url_set", curl.url_set);
  find("curl_url_strerror", curl.url_strerror);

  decltype(&curl_global_init) global_init = nullptr;
  find("curl_global_init", global_init);
  if (global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) throw_cannot_load_curl();
  return curl;
}

}  // namespace

const Curl& Curl::library() {
  static const Curl curl = load_curl();
  return curl;
}

}  // namespace cellflow::detail
