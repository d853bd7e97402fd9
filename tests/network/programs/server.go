// Answers each read in a goroutine, and sleeps first if that asks for it.
package main

import (
	"fmt"
	"net"
	"time"
)

func serve(connection net.Conn) {
	defer connection.Close()
	text := make([]byte, 64)
	for {
		size, err := connection.Read(text)
		if err != nil {
			return
		}
		if string(text[:size]) == "hour" {
			time.Sleep(time.Hour)
		}
		fmt.Fprintf(connection, "%d:%s\n", size, text[:size])
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:7000")
	for err == nil {
		var connection net.Conn
		if connection, err = listener.Accept(); err == nil {
			go serve(connection)
		}
	}
	panic(err)
}
