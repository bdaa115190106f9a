package hprof

import (
	"slices"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestADumpShowsFinishedAndDatedMembers(t *testing.T) {
	const members, connected, closed = 100, 3, 5
	now := mustRead(t, pipeline(8).dump()).Time
	w := newWriter(8)
	w.class("sun/nio/ch/NioSocketImpl", "", "state:I", nil)
	w.class("java/util/Date", "", "fastTime:J", nil)
	w.class("com/acme/app/Session", "", "socket opened serial:J", nil)
	w.class("java/util/ArrayList", "", "elementData size:I", nil)
	var sessions []id
	for i := range members {
		socket := values{"state": closed}
		if i%5 == 0 {
			socket["state"] = connected
		}
		opened := w.object("java/util/Date", values{"fastTime": id(now.Add(-time.Duration(i) * time.Hour).UnixMilli())})
		sessions = append(sessions, w.object("com/acme/app/Session",
			values{"socket": w.object("sun/nio/ch/NioSocketImpl", socket), "opened": opened, "serial": id(i)}))
	}
	w.global("sessions", w.object("java/util/ArrayList", values{"elementData": w.array("java/lang/Object", sessions...), "size": members}))

	rows := mustRead(t, w.dump()).Graph.Fields
	i := slices.IndexFunc(rows, func(row *snapshot.FieldUsage) bool { return row.Past != nil })
	if i < 0 || rows[i].Past.Finished == nil || len(rows[i].Past.Dates) != 1 {
		t.Fatal("no row has finished members with one date each")
	}
	past := rows[i].Past
	expect(t, "holder, finished and date", "app.Main.sessions 80 socket opened.fastTime 4",
		rows[i].Name, past.Finished.Members, past.Finished.Stream, past.Dates[0].Field, int(now.Sub(past.Dates[0].From).Hours()/24))
}
