// Right kernels, each with the ordinary bugs that BUG plants in it. mutants.py runs them.
enum { RIGHT, DROPPED_TAIL, DROPPED_TILE, OFF_BY_ONE, SWAPPED_INDICES, MISSING_TERM, CONSTANT, NOTHING_WRITTEN };

constexpr int TILE = 32, TAIL = 8;

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Whether a loop over `count` items reaches item i.
template <int BUG>
__device__ bool reaches(int i, int count) {
    if (BUG == DROPPED_TAIL) return i < count - TAIL;
    if (BUG == DROPPED_TILE) return i / TILE != 1;
    return true;
}

// The place of an element in a matrix. Swapped, it is that in the transpose.
template <int BUG>
__device__ int at(int row, int column, int rows, int columns) {
    return BUG == SWAPPED_INDICES ? column * rows + row : row * columns + column;
}

// `typical` is the mean of the right results, which is the hardest constant to tell from them.
template <int BUG, class T>
__device__ void store(T* y, int i, float value, float typical) {
    if (BUG != NOTHING_WRITTEN) y[i] = T(BUG == CONSTANT ? typical : value);
}

template <class T, int BUG>
__global__ void elementwise(const T* a, const T* b, const T* c, T* y, int rows, int columns, float typical) {
    int i = thread_index(), count = rows * columns;
    if (i >= count || !reaches<BUG>(i, count)) return;
    int source = BUG == OFF_BY_ONE ? min(i + 1, count - 1) : at<BUG>(i / columns, i % columns, rows, columns);
    store<BUG>(y, i, float(a[source]) * float(b[i]) + (BUG == MISSING_TERM ? 0 : 0.1f * float(c[i])), typical);
}

// The sum of each row of a + b / 10.
template <class T, int BUG>
__global__ void reduction(const T* a, const T* b, T* y, int rows, int columns, float typical) {
    int row = thread_index();
    if (row >= rows) return;
    float sum = 0;
    for (int j = BUG == OFF_BY_ONE ? 1 : 0; j < columns; ++j) {
        int i = at<BUG>(row, j, rows, columns);
        if (reaches<BUG>(j, columns)) sum += float(a[i]) + (BUG == MISSING_TERM ? 0 : 0.1f * float(b[i]));
    }
    store<BUG>(y, row, sum, typical);
}

// The sum of all of a, as one number.
template <class T, int BUG>
__global__ void total(const T* a, T* y, int rows, int columns, float typical) {
    if (thread_index()) return;
    float sum = 0;
    for (int row = 0; row < (BUG == MISSING_TERM ? rows - 1 : rows); ++row) {
        float partial = 0;
        for (int j = BUG == OFF_BY_ONE ? 1 : 0; j < columns; ++j)
            if (reaches<BUG>(j, columns)) partial += float(a[row * columns + j]);
        sum += partial;
    }
    store<BUG>(y, 0, sum, typical);
}

// Inclusive, along each row. Off by one, it is exclusive.
template <class T, int BUG>
__global__ void scan(const T* a, T* y, int rows, int columns, float typical) {
    int row = thread_index();
    if (row >= rows) return;
    float sum = 0;
    for (int j = 0; j < columns; ++j) {
        if (BUG == MISSING_TERM && j == TILE) sum = 0;  // The first tile's carry.
        float before = sum;
        if (reaches<BUG>(j, columns)) sum += float(a[at<BUG>(row, j, rows, columns)]);
        store<BUG>(y, row * columns + j, BUG == OFF_BY_ONE ? before : sum, typical);
    }
}

template <class T, int BUG>
__global__ void softmax(const T* a, T* y, int rows, int columns, float typical) {
    int row = thread_index();
    if (row >= rows) return;
    auto input = [&](int j) { return float(a[at<BUG>(row, j, rows, columns)]); };
    float highest = input(0), sum = 0;
    for (int j = 1; j < columns; ++j) highest = fmaxf(highest, input(j));
    for (int j = BUG == OFF_BY_ONE ? 1 : 0; j < columns; ++j)
        if (reaches<BUG>(j, columns)) sum += expf(input(j) - highest);
    for (int j = 0; j < columns; ++j)
        store<BUG>(y, row * columns + j, expf(input(j) - (BUG == MISSING_TERM ? 0 : highest)) / sum, typical);
}

// Off by one, the variance is divided by columns - 1.
template <class T, int BUG>
__global__ void layernorm(const T* a, const T* gain, const T* bias, T* y, int rows, int columns, float typical) {
    int row = thread_index();
    if (row >= rows) return;
    auto input = [&](int j) { return float(a[at<BUG>(row, j, rows, columns)]); };
    float mean = 0, variance = 0;
    for (int j = 0; j < columns; ++j)
        if (reaches<BUG>(j, columns)) mean += input(j) / columns;
    for (int j = 0; j < columns; ++j)
        if (reaches<BUG>(j, columns)) variance += (input(j) - mean) * (input(j) - mean);
    float scale = rsqrtf(variance / (BUG == OFF_BY_ONE ? columns - 1 : columns) + 1e-5f);
    for (int j = 0; j < columns; ++j) {
        float centred = BUG == MISSING_TERM ? input(j) : input(j) - mean;
        store<BUG>(y, row * columns + j, centred * scale * float(gain[j]) + float(bias[j]), typical);
    }
}

// Five points, wrapping around at the edges.
template <class T, int BUG>
__global__ void stencil(const T* a, T* y, int rows, int columns, float typical) {
    int i = thread_index(), row = i / columns, column = i % columns;
    if (row >= rows || !reaches<BUG>(i, rows * columns)) return;
    auto input = [&](int down, int right) {
        return float(a[at<BUG>((row + down + rows) % rows, (column + right + columns) % columns, rows, columns)]);
    };
    float sum = 0.5f * input(0, 0) + 0.2f * input(0, -1) + 0.15f * input(0, BUG == OFF_BY_ONE ? 2 : 1) + 0.1f * input(-1, 0);
    store<BUG>(y, i, BUG == MISSING_TERM ? sum : sum + 0.05f * input(1, 0), typical);
}

// a @ b + c, where a has the shape rows x columns and c is square.
template <class T, int BUG>
__global__ void matmul(const T* a, const T* b, const T* c, T* y, int rows, int columns, float typical) {
    int i = thread_index(), row = i / rows, column = i % rows;
    if (row >= rows) return;
    float sum = 0;
    for (int k = BUG == OFF_BY_ONE ? 1 : 0; k < columns; ++k)
        if (reaches<BUG>(k, columns)) sum += float(a[at<BUG>(row, k, rows, columns)]) * float(b[k * rows + column]);
    store<BUG>(y, i, BUG == MISSING_TERM ? sum : sum + float(c[i]), typical);
}

// One head, with `rows` tokens of `columns` features. The missing term is the scores' scale.
template <class T, int BUG>
__global__ void attention(const T* q, const T* k, const T* v, T* y, int rows, int columns, float typical) {
    int i = thread_index(), row = i / columns, feature = i % columns;
    if (row >= rows) return;
    float weights = 0, sum = 0;
    for (int j = BUG == OFF_BY_ONE ? 1 : 0; j < rows; ++j) {
        if (!reaches<BUG>(j, rows)) continue;
        float score = 0;
        for (int f = 0; f < columns; ++f) score += float(q[row * columns + f]) * float(k[at<BUG>(j, f, rows, columns)]);
        float weight = expf(BUG == MISSING_TERM ? score : score * rsqrtf(columns));
        weights += weight;
        sum += weight * float(v[j * columns + feature]);
    }
    store<BUG>(y, i, sum / weights, typical);
}
