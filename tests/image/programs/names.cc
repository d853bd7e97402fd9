namespace shapes
{
int area(int side)
{
    return side * side;
}
int area(int width, int height)
{
    return width * height;
}
struct box {
    int volume() const;
    int operator-(int) const;
};
int box::volume() const
{
    return 8;
}
int box::operator-(int other) const
{
    return -other;
}
template <typename T> T twice(T value)
{
    return value + value;
}
template int twice<int>(int);
} // namespace shapes

extern "C" {
int counter = 1;
static __attribute__((used)) int hidden(int value)
{
    return value ? 0x12345678 : counter;
}
int first(int value)
{
    return value > 1 ? 0x12345678 : counter;
}
int second(int value)
{
    return value > 2 ? 0x12345678 : counter;
}
int third(int value)
{
    return value > 3 ? 0x12345678 : counter;
}
int puts(const char *);
int main()
{
    return puts("");
}
}
