package proc

// A Role is what a process is to a capture of the command that started it.
type Role int

// The roles.
const (
	// RoleOther is a program in another language, of which only the size can be seen.
	RoleOther Role = iota
	// RoleScript is a shell or a build tool that may start one program after another, as `go test` does.
	RoleScript
	// RoleTool is `go run`, a compiler, or whatever else a build tool runs.
	RoleTool
	// RoleProgram is a Go or Java program.
	RoleProgram
)

// A Member is a live process that another has started, directly or not.
type Member struct {
	PID  int
	Role Role
}
