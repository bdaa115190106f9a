package proc

import (
	"slices"
	"strings"
	"testing"
)

func TestAJVMGoesByItsMainClassAndNoOtherArgument(t *testing.T) {
	for line, want := range map[string][]string{
		"-Xmx1g -cp lib/a.jar:b.jar com.shop.Orders --password s3": {"com.shop.Orders", "Orders"},
		"-Dkey=value -jar /srv/orders-1.2.jar secret":              {"orders-1.2.jar", "orders-1.2"},
		"--add-opens java.base/java.nio=ALL -m shop/com.shop.Main": {"com.shop.Main", "Main"},
		"--module=shop/com.shop.Main secret":                       {"com.shop.Main", "Main"},
		"@options secret":                                          {"", ""},
	} {
		if got := namesOfMain(javaMain(strings.Fields(line))); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
