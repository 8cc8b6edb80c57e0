//go:build unix

package handlers_test

import (
	"context"
	"fmt"
	"log"

	"github.com/x/jobkit/handlers"
	"github.com/x/jobkit/jobkittest"
)

func ExampleCommand() {
	echo, err := handlers.Command(handlers.CommandOptions{Program: "echo", Args: []string{"exporting"}, ParamsAsArgs: true})
	if err != nil {
		log.Fatal(err)
	}
	// An app would pass echo to jobkit.Handle.
	out := jobkittest.Call(context.Background(), echo, jobkittest.Input{Params: `["$HOME; *"]`})
	fmt.Println(out.Result, out.Err)
	// Output: exporting $HOME; * <nil>
}

func ExampleScript() {
	shell, err := handlers.Script(handlers.ScriptOptions{Interpreter: "sh", Args: []string{"-e"}})
	if err != nil {
		log.Fatal(err)
	}
	out := jobkittest.Call(context.Background(), shell, jobkittest.Input{Job: "backup", Params: `
		echo "$JOBKIT_JOB, attempt $JOBKIT_ATTEMPT"
		echo "the disk is full" >&2
		exit 3`,
	})
	fmt.Println(out.Result)
	fmt.Println(out.Err)
	// Output:
	// backup, attempt 1
	// sh: exit status 3: the disk is full
}
