#include "texels.h"

#include <stdio.h>

#include "plan.h"

static const struct {
    char suffix[4];
    uint32_t is_integer, data_type, pixel_type;
    /* With one to four channels. */
    uint32_t formats[4];
} FAMILIES[] = {
    {"8", 0, GI_UINT8, 0x1401, {0x8229, 0x822B, 0x8051, 0x8058}},
    {"16F", 0, GI_FLOAT16, 0x140B, {0x822D, 0x822F, 0x881B, 0x881A}},
    {"32F", 0, GI_FLOAT32, 0x1406, {0x822E, 0x8230, 0x8815, 0x8814}},
    {"8UI", 1, GI_UINT8, 0x1401, {0x8232, 0x8238, 0x8D7D, 0x8D7C}},
    {"8I", 1, GI_INT8, 0x1400, {0x8231, 0x8237, 0x8D8F, 0x8D8E}},
    {"32I", 1, GI_INT32, 0x1404, {0x8235, 0x823B, 0x8D83, 0x8D82}},
};
static const uint32_t PIXEL_FORMATS[2][4] = {{0x1903, 0x8227, 0x1907, 0x1908}, {0x8D94, 0x8228, 0x8D98, 0x8D99}};

gi_texel gi_texel_of(uint32_t internal_format) {
    if (internal_format == 0x8C41) return (gi_texel){"SRGB8", 3, 3, GI_UINT8, 0x1907, 0x1401};
    if (internal_format == 0x8C43) return (gi_texel){"SRGB8_ALPHA8", 4, 4, GI_UINT8, 0x1908, 0x1401};
    gi_texel texel = {.channels = 0};
    for (size_t family = 0; family < sizeof FAMILIES / sizeof *FAMILIES; family++) {
        for (int channels = 1; channels <= 4; channels++) {
            if (FAMILIES[family].formats[channels - 1] != internal_format) continue;
            snprintf(texel.name, sizeof texel.name, "%.*s%.3s", channels, "RGBA", FAMILIES[family].suffix);
            texel.channels = (uint32_t)channels;
            texel.data_type = FAMILIES[family].data_type;
            texel.bytes = texel.channels * gi_item_bytes(texel.data_type);
            texel.pixel_format = PIXEL_FORMATS[FAMILIES[family].is_integer][channels - 1];
            texel.pixel_type = FAMILIES[family].pixel_type;
            return texel;
        }
    }
    snprintf(texel.name, sizeof texel.name, "0x%X", (unsigned)internal_format);
    return texel;
}
