package report

import (
	"context"
	"fmt"
	stdhtml "html"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

// visitor uses the page as a person would, and writes down what it shows after each step.
const visitor = `<script>
const notes = [];
const note = step => notes.push(step + ": " + document.getElementById("count").value + "; " +
  [...document.querySelectorAll("article")].slice(0, 3).map(a => a.querySelector("b").textContent + " " + a.querySelectorAll("li").length).join(", "));
function choose(name, value) {
  const control = document.querySelector("[name=" + name + "]");
  control.value = value;
  control.dispatchEvent(new Event("input", {bubbles: true}));
  note(name + "=" + value);
}
note("from the address");
notes.push("message: " + JSON.stringify(document.querySelector("article p").textContent));
choose("result", "findings");
document.querySelector(".chart button").click();
note("a click on the longest bar");
choose("namespace", "billing");
choose("policy", "*");
choose("namespace", "");
choose("namespace", "*");
choose("search", "OWNER");
choose("search", "");
choose("result", "allow");
notes.push("cards: " + document.querySelectorAll("article").length);
document.getElementById("more").click();
notes.push("cards: " + document.querySelectorAll("article").length + ", hidden: " + document.getElementById("more").hidden);
notes.push("address: " + location.hash, "images: " + document.images.length, "totals: " + document.querySelector(".totals").textContent);
const written = document.createElement("pre");
written.textContent = notes.join("\n");
document.body.replaceChildren(written);
</script>`

func TestThePageInABrowser(t *testing.T) {
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	browser := slices.IndexFunc(names, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	if browser < 0 || testing.Short() {
		t.Skip("this needs Chromium on the PATH, and no -short")
	}
	many := slices.Clone(objects)
	for i := range 249 {
		many = append(many, check.Object{Kind: "Secret", Namespace: "shop", Name: fmt.Sprint(i), Verdict: eval.Allow})
	}
	folder := t.TempDir()
	path := filepath.Join(folder, "report.html")
	if err := os.WriteFile(path, append(render(t, "html", many, broken), visitor...), 0o666); err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	// Chromium has no sandbox as root, and with no name that resolves it reaches no network.
	output, err := exec.CommandContext(ctx, names[browser], "--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--disable-background-networking", "--user-data-dir="+filepath.Join(folder, "profile"), "--dump-dom", "file://"+path+"#result=deny").Output()
	if err != nil {
		t.Fatal(err)
	}
	_, notes, _ := strings.Cut(string(output), "<pre>")
	notes, _, _ = strings.Cut(notes, "</pre>")
	want := []string{
		"from the address: 1 of 253 objects; Pod shop/web 1",
		`message: "</script><img src=x onerror=\"document.title='markup'\"> ]]> & [a](b) \"q\"\n\u001b[2J"`,
		"result=findings: 3 of 253 objects; Pod shop/web 2, Pod billing/job 1, ClusterRole admin 1",
		"a click on the longest bar: 2 of 253 objects; Pod shop/web 1, Pod billing/job 1",
		"namespace=billing: 1 of 253 objects; Pod billing/job 1",
		"policy=*: 1 of 253 objects; Pod billing/job 1",
		"namespace=: 1 of 253 objects; ClusterRole admin 1",
		"namespace=*: 3 of 253 objects; Pod shop/web 2, Pod billing/job 1, ClusterRole admin 1",
		"search=OWNER: 1 of 253 objects; Pod shop/web 1",
		"search=: 3 of 253 objects; Pod shop/web 2, Pod billing/job 1, ClusterRole admin 1",
		"result=allow: 250 of 253 objects; ConfigMap shop/settings 0, Secret shop/0 0, Secret shop/1 0",
		"cards: 200",
		"cards: 250, hidden: true",
		"address: #result=allow&policy=*&namespace=*&search=",
		"images: 0",
		"totals: 1 denied1 unknown1 warned250 allowed",
	}
	if diff := cmp.Diff(want, strings.Split(stdhtml.UnescapeString(notes), "\n")); diff != "" {
		t.Error(diff)
	}
}
