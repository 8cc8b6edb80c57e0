//go:build unix

package handlers

import (
	"os/exec"
	"syscall"
)

// runGroup runs cmd in a process group of its own, and leaves nothing of that group running.
func runGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return err
	}
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it fails if the group is empty, as it mostly is
	return err
}
