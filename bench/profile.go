package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

// profile is a CPU profile in progress. net/http/pprof wants to know its length beforehand, but it also ends, and
// answers, when the client closes its half of the connection.
type profile struct{ connection *net.TCPConn }

func startProfile(address string) (profile, error) {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return profile{}, err
	}
	_, err = fmt.Fprintf(connection, "GET /debug/pprof/profile?seconds=3600 HTTP/1.1\r\nHost: %s\r\n\r\n", address)
	return profile{connection.(*net.TCPConn)}, err
}

func (p profile) save(path string) {
	defer p.connection.Close()
	data, err := p.finish()
	if err == nil {
		err = os.WriteFile(path, data, 0o644)
	}
	if err != nil {
		log.Print("no profile: ", err)
	}
}

func (p profile) finish() ([]byte, error) {
	if err := p.connection.CloseWrite(); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(p.connection), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the processor answered %s", response.Status)
	}
	return io.ReadAll(response.Body)
}
