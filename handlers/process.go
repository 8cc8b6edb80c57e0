package handlers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/x/jobkit"
)

// killAfter is how long a process has to end once it is asked to. It is less than a replica
// that shuts down waits for a canceled handler, so that the task is handed back and not lost.
const killAfter = 2 * time.Second

// program is what the app has fixed about a process.
type program struct {
	path, dir string
	args, env []string
}

// findProgram fails at start for what would fail every run.
func findProgram(name string, args []string, dir string, env []string) (program, error) {
	if name = strings.TrimSpace(name); name == "" {
		return program{}, errors.New("no program is named")
	}
	path, err := exec.LookPath(name)
	if err != nil {
		if strings.Contains(name, " ") {
			err = fmt.Errorf("%w; its arguments go in Args", err)
		}
		return program{}, err
	}
	if dir != "" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return program{}, fmt.Errorf("its Dir, %q, is not a directory", dir)
		}
	}
	path, err = filepath.Abs(path) // or it would be looked for again, in dir
	return program{path, dir, slices.Clone(args), slices.Clone(env)}, err
}

// run runs the program to its end, with more arguments.
func (p program) run(ctx context.Context, t *jobkit.Task, params string, args ...string) error {
	cmd := exec.CommandContext(ctx, p.path, slices.Concat(p.args, args)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = p.dir, p.env, killAfter
	cmd.Env = append(cmd.Environ(), "JOBKIT_PARAMS="+params)
	for header, value := range details(t) {
		cmd.Env = append(cmd.Env, strings.ToUpper(strings.ReplaceAll(header, "-", "_"))+"="+value)
	}
	if strings.Contains(params+t.ShardParam()+strings.Join(args, ""), "\x00") {
		return jobkit.Permanent(errors.New("the params have a NUL character, which cannot be passed to a process"))
	}
	stdout := &lineLog{ctx: ctx, log: t.Logger(), level: slog.LevelInfo}
	stderr := &lineLog{ctx: ctx, log: t.Logger(), level: slog.LevelWarn}
	cmd.Stdout, cmd.Stderr = stdout, stderr

	err := runGroup(cmd)
	stdout.flush()
	stderr.flush()
	t.SetResult(stdout.last)
	switch name := filepath.Base(p.path); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrWaitDelay): // the exit code was 0
		t.Logger().Warn(name + " exited and left a process behind that held its output open")
		return nil
	case err == nil:
		return nil
	case stderr.last == "":
		return fmt.Errorf("%s: %w", name, err)
	default:
		return fmt.Errorf("%s: %w: %s", name, err, stderr.last)
	}
}
