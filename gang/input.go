package gang

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/internal/resources"
)

// Limits on what users declare. docs/gangs.md states them.
const (
	maxMembers         = 20_000
	maxGroups          = 500
	maxResources       = 64
	maxTaskGroupsBytes = 128 << 10
	maxNameBytes       = 253
	maxTopologyLevels  = 8

	// A longer timeout means "never", and is cut to keep deadlines in range.
	maxTimeout = 10 * 365 * 24 * time.Hour
)

// fault blames a key. The text ends up in events and pod conditions, so it is
// kept to one short line whatever a library put in it.
func fault(key string, cause error) error {
	printable := func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}
	return fmt.Errorf("%s: %s", key, strings.Map(printable, clip(cause.Error(), 300)))
}

func faultf(key, format string, args ...any) error { return fault(key, fmt.Errorf(format, args...)) }

func quote(text string) string { return strconv.Quote(clip(text, 64)) }

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

func isLabelKey(text string) bool { return len(validation.IsQualifiedName(text)) == 0 }

func seconds(count int64) time.Duration {
	return time.Duration(min(count, int64(maxTimeout/time.Second))) * time.Second
}

func parseCount(text string, least int) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < least || count > maxMembers {
		return 0, fmt.Errorf("%s is not a whole number from %d to %d", quote(text), least, maxMembers)
	}
	return count, nil
}

func checkGroupCount(count int) error {
	if count > maxGroups {
		return fmt.Errorf("has %d groups; the limit is %d", count, maxGroups)
	}
	return nil
}

func checkMemberCount(groups []Group) error {
	if total := membersOf(groups); total > maxMembers {
		return fmt.Errorf("has %d members in all; the limit is %d", total, maxMembers)
	}
	return nil
}

// decodeJSON words the decoder's errors for someone who has not seen our types.
func decodeJSON[T any](text []byte) (T, error) {
	var decoded T
	err := json.Unmarshal(text, &decoded)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return decoded, fmt.Errorf("is not valid JSON: %w, at byte %d", syntax, syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return decoded, errors.New(strings.TrimSpace(mismatch.Field + " cannot be a JSON " + mismatch.Value))
	}
	return decoded, err
}

// quantities are left undecoded so that a fault can name its resource.
type quantities map[v1.ResourceName]json.RawMessage

func (q quantities) parse() (v1.ResourceList, error) {
	if len(q) > maxResources {
		return nil, fmt.Errorf("has %d resources; the limit is %d", len(q), maxResources)
	}
	list := make(v1.ResourceList, len(q))
	for _, name := range slices.Sorted(maps.Keys(q)) {
		text := strings.Trim(string(q[name]), `" `)
		quantity, err := resources.ParseRequest(text)
		if err != nil {
			return nil, fmt.Errorf("of %s: %s %w", quote(string(name)), quote(text), err)
		}
		list[name] = quantity
	}
	return list, nil
}
