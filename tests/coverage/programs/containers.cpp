/* Real C++ code to compare with gcov: the standard library's templates, with an exception. */
#include <algorithm>
#include <map>
#include <stdexcept>
#include <vector>

namespace shapes
{
template <typename Number> Number square(Number side)
{
    if (side < 0)
        throw std::domain_error("negative");
    return side * side;
}
} // namespace shapes

int main()
{
    std::vector<int> numbers;
    std::map<int, double> squares;
    for (int i = 0; i < 100; i++)
        numbers.push_back(i * 37 % 101 - 3);
    std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a % 7 < b % 7; });
    for (int number : numbers) {
        try {
            squares[shapes::square(number)] = shapes::square(0.5 * number);
        } catch (const std::domain_error &) {
            squares.erase(number * number);
        }
    }
    return squares.empty();
}
