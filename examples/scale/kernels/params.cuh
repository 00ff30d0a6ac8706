#pragma once

constexpr unsigned BLOCK = 128;

struct Params {
    float factor;
    float offset;
};
