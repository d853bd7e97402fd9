/* C++ that throws: nlohmann/json. */
#include <nlohmann/json.hpp>

#include "target.h"

uint64_t process(const uint8_t *data, size_t size)
{
    try {
        std::string text = nlohmann::json::parse(data, data + size).dump();
        return checksum(text.data(), text.size());
    } catch (const nlohmann::json::exception &) {
        return 0;
    }
}
