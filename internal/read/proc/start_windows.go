package proc

import (
	"errors"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Main must be the first call in main. Windows needs no helper process.
func Main() {}

// A runner keeps the program in a job, which Windows ends with leakhunt.
type runner struct{ job windows.Handle }

func (p *Program) start(cmd *exec.Cmd) (err error) {
	if p.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return err
	}
	cmd.WaitDelay = outputDelay
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		return errors.Join(err, windows.CloseHandle(p.job))
	}
	p.pid = cmd.Process.Pid
	err = p.joinJob()
	go func() {
		_ = cmd.Wait() // The state says how it ended.
		p.exit = Exit{Code: cmd.ProcessState.ExitCode()}
		close(p.done)
	}()
	if err != nil {
		return errors.Join(err, cmd.Process.Kill(), windows.CloseHandle(p.job))
	}
	return nil
}

func (p *Program) joinJob() error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(p.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(p.pid))
	if err != nil {
		return err
	}
	return errors.Join(windows.AssignProcessToJobObject(p.job, process), windows.CloseHandle(process))
}

func (p *Program) end(time.Duration) {
	_ = windows.CloseHandle(p.job) // Closing the last handle ends the job.
}
