package outlook

import (
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// unknown is the answer when no rule fits. It says what was looked for, and which limits and timers
// nearly gave an answer.
func unknown(f Facts) Answer {
	a := Answer{Outlook: Unknown, Rule: "default"}
	if !f.Sure {
		return a
	}
	a.Advice = f.limitAdvice()
	a.Evidence = []string{"whether it will stop is not known: " + f.searched()}
	remark := func(text string) {
		if text != "" && !slices.Contains(a.Evidence, text) {
			a.Evidence = append(a.Evidence, text)
		}
	}
	test := func(t Test) {
		if a.Test == nil || t.In < a.Test.In {
			a.Test = &t
		}
	}
	for _, l := range f.limits() {
		flaw := f.flawOf(l)
		if remark(l.remark(flaw)); flaw >= stepsOver {
			test(Test{l.sizeName() + " to reach " + l.maxName(), l.reachedIn()})
		}
	}
	for _, s := range f.sweepers() {
		remark(f.remarkOn(s))
		if s.isJanitor() && !s.Adds {
			test(Test{"the next run of " + s.Function, s.Alarm.Due})
		}
	}
	if p := f.Plan; p != nil && p.Renewed {
		remark("its members have a time to expire, but even the oldest one's is renewed again and again")
	} else if p != nil && p.Expiry != nil {
		remark("its members each carry a time, the first in " + units.Duration(p.Expiry.Due) + ", but no janitor was found to act on it")
		test(Test{"the first member's time to come", p.Expiry.Due})
	}
	switch {
	case a.Advice != "": // the condition was read
	case f.Plan.Evicts():
		remark("the code that adds can also remove, but leakhunt could not tell when it does")
	case f.Freed.isNothing():
		remark("its sites have freed next to nothing since the process began")
	case f.Freed != nil:
		remark(fmt.Sprintf("its sites have freed %s of the %s that they ever allocated",
			units.Bytes(f.Freed.AllocatedBytes-f.Freed.InUseBytes), units.Bytes(f.Freed.AllocatedBytes)))
	}
	const mostRemarks = 3
	a.Evidence = a.Evidence[:min(len(a.Evidence), 1+mostRemarks)]
	return a
}

func (f Facts) searched() string {
	text := "it was no main suspect yet when the last graph was taken, so its code was not read"
	switch {
	case f.Structure.Native:
		text = "what frees native memory cannot be seen"
	case f.Sampled:
		text = "profiles show no limit or janitor, and a cache that is filling looks the same"
	case f.Blocked != nil:
		text = "they wait for an event or to try again, and no deadline was found for that"
	case f.Structure.Goroutines != nil:
		text = "it was not seen what would end them"
	case f.Structure.Language.Managed:
		text = "the dump shows no capacity that bounds it"
	case f.isUnread():
		text = "nothing was found that receives from it, and once it is full its senders will block or drop what they send"
	case f.Plan != nil:
		text = "no limit, capacity or timer was found that bounds it"
	case f.Code != nil:
		text = "no limit or capacity was found, and no code that removes"
	case f.Structure.Collection == nil:
		text = "no count of its members rises, so no limit or janitor was looked for"
	case f.GraphsInFocus > 0:
		text = "the code that changes it could not be made out, so a limit or a janitor would not show"
	}
	if f.Age > 0 && f.Age < longWindow {
		text += "; the process is only " + units.Duration(f.Age) + " old"
	}
	return text
}

func (l Limit) remark(flaw flaw) string {
	compared := "the code compares " + l.sizeName() + " with " + l.maxName()
	switch flaw {
	case meansNone:
		if l.Max.Name != "" {
			return compared + ", which is no limit"
		}
	case stands:
		return fmt.Sprintf("%s, but that stays at %s while the collection grows", compared, l.level())
	case passed:
		if l.Max.Name != "" { // any small constant has been passed
			return compared + ", but is past it, at " + l.level()
		}
	case stepsOver:
		return compared + ", but may test for equality, and step over it"
	case bypassed:
		return compared + ", but some of the code that adds does not"
	case undercharges:
		return compared + ", but that counts only a small part of what grows"
	case inCode:
		return compared + ", which may be a limit"
	}
	return ""
}

func (f Facts) remarkOn(s Sweeper) string {
	switch {
	case s.Alarm == nil: // nearly every server loop can reach a remover somehow
		return ""
	case s.PutOff:
		return "the timer of " + s.Function + " is put off again and again"
	case s.PerMember:
		return "each member has a timer, but the newest is " + units.Duration(s.Alarm.LastDue) + " away"
	case s.Multiplies:
		return "only some members have a timer that removes them"
	case s.Adds, f.Plan.Renewed:
		return ""
	case f.sawRemovals():
		return s.describe() + ", and has left the growth standing"
	}
	return s.describe() + ", and has removed nothing so far"
}
