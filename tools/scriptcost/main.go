// Command scriptcost counts the instructions that Redis spends on each of Sojourn's scripts. It runs
// real builds against a Redis under callgrind, so its figures repeat however busy the machine is.
//
//	scriptcost [-sessions N] RELEASED_BINARY BINARY
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
)

func main() {
	sessions := flag.Int("sessions", 1024, "how many times to run each operation")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: scriptcost [-sessions N] RELEASED_BINARY BINARY")
	}
	released, err := measure(context.Background(), flag.Arg(0), true, *sessions)
	if err != nil {
		log.Fatalf("the release: %v", err)
	}
	current, err := measure(context.Background(), flag.Arg(1), false, *sessions)
	if err != nil {
		log.Fatalf("this build: %v", err)
	}

	fmt.Println("| Thousands of instructions | Release | This build | Ratio |\n|---|--:|--:|--:|")
	for i, c := range current {
		before := released[i].instructions
		fmt.Printf("| %s | %.0f | %.0f | %.2f |\n", c.operation, before/1000, c.instructions/1000, c.instructions/before)
	}
}
