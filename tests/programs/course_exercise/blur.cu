// Übung 3: размытие изображения, 图像模糊. Don't change anything below main's "TODO".
#include <cuda.h>
#include <iostream>
#include <vector>
#include "device_launch_parameters.h"
using namespace std;

#define RADIUS 1
#define CHECK(call)                                              \
    do {                                                         \
        cudaError_t status = call;                               \
        if (status != cudaSuccess) {                             \
            cerr << "failed: " << cudaGetErrorString(status);    \
            exit(1);                                             \
        }                                                        \
    } while (0)

vector<unsigned char> picture;

__global__ void blur(unsigned char *in, unsigned char *out, int width, int height);

void fill(vector<unsigned char> &pixels)
{
    for (auto &pixel : pixels) pixel = rand() % 256;
    cout << "filled { " << pixels.size() << '}' << endl;
}

int main()
{
    const int width = 1'024, height = 768;
    picture.resize(width * height);
    fill(picture);
    unsigned char *in, *out;
    CHECK(cudaMalloc(&in, picture.size()));
    CHECK(cudaMalloc(&out, picture.size()));
    // TODO: choose the launch
    blur<<<dim3(width / 16, height / 16),
           dim3(16, 16)>>>(in, out,
                           width, height);
    CHECK(cudaDeviceSynchronize());
    return 0;
}

__global__
void blur(unsigned char *in, unsigned char *out, int width, int height)
{
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (col >= width || row >= height) return;

    int sum = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx++)
            sum += in[min(max(row + dy, 0), height - 1) * width + min(max(col + dx, 0), width - 1)];
    out[row * width + col] = sum / ((2 * RADIUS + 1) * (2 * RADIUS + 1));
}
