// Panics; the first byte of standard input says how.
package main

import (
	"io"
	"os"
	"runtime/debug"
)

//go:noinline
func lookUp(input []byte) int { return int(input[input[0]]) }

//go:noinline
func follow(pointer *int) int { return *pointer }

//go:noinline
func refuse() int { panic("planted") }

//go:noinline
func descend(depth int) int { return descend(depth+1) + 1 }

func main() {
	input, _ := io.ReadAll(os.Stdin)
	debug.SetMaxStack(1 << 20)
	switch append(input, 0)[0] {
	case 'l':
		os.Exit(lookUp(input))
	case 'f':
		os.Exit(follow(nil))
	case 'p':
		os.Exit(refuse())
	case 'r':
		os.Exit(descend(0))
	}
}
