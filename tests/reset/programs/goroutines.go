// Works on its input in several goroutines, with a collection and a timer.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"time"
)

func main() {
	input, _ := io.ReadAll(os.Stdin)
	results := make(chan int)
	for i := 0; i < 4; i++ {
		go func(i int) { results <- len(make([]byte, 1000*int(input[0]))) + i }(i)
	}
	total := <-results + <-results + <-results + <-results
	switch input[0] {
	case 'g':
		runtime.GC()
	case 's':
		time.Sleep(time.Millisecond)
	case 'p':
		total /= int(input[0] - 'p')
	}
	fmt.Println(total)
}
