//go:build !unix

package handlers

import (
	"os/exec"
	"strconv"
)

// runGroup runs cmd. Windows has no signal that asks a group to end, so canceling kills the tree at once.
func runGroup(cmd *exec.Cmd) error {
	cmd.Cancel = func() error { return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run() }
	return cmd.Run()
}
