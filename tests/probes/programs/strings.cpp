// Compares a line of standard input as a C++ string, whose characters lie behind a pointer.
#include <iostream>
#include <string>

int main()
{
    std::string line;
    std::getline(std::cin, line);
    return line.compare("a literal to compare with") == 0;
}
