package install

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// ImageFlag is the flag that sets Options.Image.
const ImageFlag = "image"

// Keep takes the image and each setting from the cluster's installation, if it has one, unless given
// reports that the user chose it.
func (o *Options) Keep(ctx context.Context, c client.Reader, given func(flag string) bool) error {
	if err := o.Load(ctx, c, given); client.IgnoreNotFound(err) != nil {
		return err
	}
	if given(ImageFlag) {
		return nil
	}
	var deployment appsv1.Deployment
	err := c.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.ControllerName}, &deployment)
	if err == nil {
		o.Image = deployment.Spec.Template.Spec.Containers[0].Image
	}
	return client.IgnoreNotFound(err)
}

// showChanges lists how the options differ from those of the cluster's installation, if it has one.
func (o Options) showChanges(ctx context.Context, c client.Reader, progress io.Writer) error {
	none := func(string) bool { return false }
	installed := Options{Settings: DefaultSettings()}
	if err := installed.Load(ctx, c, none); apierrors.IsNotFound(err) {
		return nil
	}
	if err := installed.Keep(ctx, c, func(flag string) bool { return flag != ImageFlag }); err != nil {
		return err
	}
	before, after := installed.record(), o.record()
	before[ImageFlag], after[ImageFlag] = installed.Image, o.Image
	for _, flag := range slices.Sorted(maps.Keys(after)) {
		if before[flag] != after[flag] {
			fmt.Fprintf(progress, "--%s changes from %q to %q\n", flag, strings.ReplaceAll(before[flag], "\n", ","), strings.ReplaceAll(after[flag], "\n", ","))
		}
	}
	return nil
}
