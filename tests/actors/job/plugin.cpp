#include <troupe/kind.hpp>

// Built three times: with a new kind, with a kind whose name is taken, and with none.
#ifdef KIND_NAME
namespace {
[[maybe_unused]] const bool registered =
    (troupe::register_kind({.name = KIND_NAME,
                            .help = "Comes from a plug-in",
                            .parameters = {{.name = "label", .help = "Any text"}}}),
     true);
}
#endif
