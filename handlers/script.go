package handlers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/x/jobkit"
)

// ScriptOptions fixes the interpreter of the handler from [Script].
type ScriptOptions struct {
	// Interpreter is a path, or a name to find in PATH, and is required. It gets Args, and then the path of the script.
	Interpreter string
	Args        []string
	// Extension ends the name of the script, for an interpreter that needs one, such as ".ps1".
	Extension string
	// Dir and Env are as in [CommandOptions].
	Dir string
	Env []string
}

// Script returns a handler that runs the job's params as source code, from a private temporary
// file. Otherwise it works as [Command] does, with JOBKIT_PARAMS empty.
//
// Registering it lets whoever can define, override or trigger a job run any code as the host's
// user. That includes everyone with write access to the console, or to the app's keys in Redis.
func Script(o ScriptOptions) (jobkit.HandlerFunc, error) {
	p, err := findProgram(o.Interpreter, o.Args, o.Dir, o.Env)
	if err != nil {
		return nil, fmt.Errorf("handlers: the interpreter: %w", err)
	}
	name := strings.TrimSuffix("script."+strings.TrimPrefix(strings.TrimSpace(o.Extension), "."), ".")
	if filepath.Base(name) != name {
		return nil, fmt.Errorf("handlers: ScriptOptions.Extension, %q, has a path separator", o.Extension)
	}
	return func(ctx context.Context, t *jobkit.Task) error {
		source := cleanSource(t.Params())
		if strings.TrimSpace(source) == "" {
			return jobkit.Permanent(errors.New("the params are empty: set them to the source of the script"))
		}
		// A directory of its own, since Python and others import from beside the script.
		dir, err := os.MkdirTemp("", "jobkit-")
		if err != nil {
			return fmt.Errorf("saving the script: %w", err)
		}
		defer os.RemoveAll(dir)
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			return fmt.Errorf("saving the script: %w", err)
		}
		return p.run(ctx, t, "", path)
	}, nil
}

// cleanSource removes the CRLF of a browser's form and the byte order mark of an editor, which a Unix shell takes for code.
func cleanSource(source string) string {
	if runtime.GOOS == "windows" {
		return source
	}
	return strings.ReplaceAll(strings.TrimPrefix(source, "\ufeff"), "\r\n", "\n")
}
