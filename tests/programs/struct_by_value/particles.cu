#include <fstream>
#include <string>

struct Step {
    float dt;
    int repeats;
    double drag;

    Step() : dt{0.1f}, repeats{1}, drag{0} {}
    explicit Step(const std::string& path) { std::ifstream(path) >> dt >> repeats >> drag; }
    std::string describe() const { return std::to_string(dt); }
    __host__ __device__ float duration() const { return dt * repeats; }
};

__global__ void drift(float2* positions, const Step step, float2 wind, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float scale = step.duration() * float(1 - step.drag);
    positions[i].x += wind.x * scale;
    positions[i].y += wind.y * scale;
}
