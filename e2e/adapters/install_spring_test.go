//go:build adapters

package adapters

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
)

// springProject takes Boot's version, and the manual's dependency.
const springProject = `<project>
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-parent</artifactId><version>%s</version></parent>
  <artifactId>shop</artifactId>
  <dependencies>
    %s
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-web</artifactId></dependency>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-actuator</artifactId></dependency>
    %s
  </dependencies>
</project>`

const springSecurityDependency = `<dependency>
  <groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-security</artifactId>
</dependency>`

const springShop = `package shop;

@org.springframework.boot.autoconfigure.SpringBootApplication
@org.springframework.web.bind.annotation.RestController
public class Shop {
    public static void main(String[] args) { org.springframework.boot.SpringApplication.run(Shop.class, args); }

    @org.springframework.web.bind.annotation.GetMapping("/")
    String count(jakarta.servlet.http.HttpSession session) {
        int views = session.getAttribute("views") instanceof Integer earlier ? earlier + 1 : 1;
        session.setAttribute("views", views);
        return "views: " + views;
    }

    @org.springframework.web.bind.annotation.PostMapping("/enter")
    void enter(jakarta.servlet.http.HttpSession session) {
        session.setAttribute(org.springframework.session.FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME, "user");
    }
}`

// springFactors turns on Spring Security 7's filters for several factors. A one-time token is the answer to its request.
const springFactors = `package shop;

import org.springframework.security.config.annotation.web.builders.HttpSecurity;

@org.springframework.context.annotation.Configuration
@org.springframework.security.config.annotation.authorization.EnableMultiFactorAuthentication(authorities = {})
class Factors {
    @org.springframework.context.annotation.Bean
    org.springframework.security.web.SecurityFilterChain security(HttpSecurity http) {
        return http.authorizeHttpRequests(requests -> requests.requestMatchers("/actuator/**").permitAll().anyRequest().authenticated())
            .formLogin(login -> { })
            .oneTimeTokenLogin(login -> login.tokenGenerationSuccessHandler(
                (request, response, token) -> response.getWriter().write(token.getTokenValue())))
            .build();
    }
}`

// springCodes is the application's own check, which the manual's controller calls.
const springCodes = `
@org.springframework.stereotype.Component
class Codes {
    void check(String user, String code) { }
}`

func TestTheSpringStarterInstallsAndRunsItsManual(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	page, downloads := manual.Read(t, filepath.Join(root, "docs/spring.md")), t.TempDir()
	// Maven's repository is the user's own, so the test's jar gets a version that no release has.
	version := strings.NewReplacer(regexp.MustCompile(`\d+\.\d+\.\d+\.jar`).FindString(string(page)), "0.0.0-manual.jar")
	dependency := regexp.MustCompile(`<version>.*</version>`).ReplaceAllString(page.Blocks(t, "xml")[0], "<version>0.0.0-manual</version>")
	runWithMaven(t, root, "make", "package-spring", "VERSION=0.0.0-manual", "DIST="+downloads)
	runWithMaven(t, downloads, "sh", "-ec", version.Replace(page.Blocks(t, "sh")[0]))

	start := func(t *testing.T, boot, more string, files map[string]string) (*browser, harness.API) {
		api := startSojourn(t)
		settings := strings.NewReplacer("http://localhost:8080", api.Base, "=dev", "="+firstKey).Replace(page.Blocks(t, "properties")[0])
		maps.Copy(files, map[string]string{
			"pom.xml":                      fmt.Sprintf(springProject, boot, dependency, more),
			"src/main/java/shop/Shop.java": springShop,
			"src/main/java/shop/DeviceController.java":  "package shop;\n" + page.Blocks(t, "java")[1],
			"src/main/resources/application.properties": settings,
		})
		return startSpringShop(t, files), api
	}

	t.Run("Boot 3.5 without Spring Security", func(t *testing.T) {
		b, api := start(t, "3.5.16", "", map[string]string{})
		assert.Equal(t, "views: 1", string(b.open(getPage("/")).Want(200).Body))
		assert.Equal(t, "views: 2", string(b.open(getPage("/")).Want(200).Body))

		api.Login(harness.Object{"userId": "user"})
		b.open(postPage("/enter")).Want(200)
		assert.Len(t, harness.Decode[[]any](b.open(getPage("/devices")), 200), 2)
		b.open(postPage("/logout-everywhere")).Want(200)
		assert.Empty(t, api.Sessions("user"))
	})

	t.Run("Boot 4 with a form login and two more factors", func(t *testing.T) {
		b, api := start(t, "4.2.0", springSecurityDependency, map[string]string{
			"src/main/java/shop/Factors.java":       springFactors,
			"src/main/java/shop/OtpController.java": "package shop;\n" + page.Blocks(t, "java")[0] + springCodes,
		})
		submit := func(path string, form url.Values) harness.Response {
			csrf := regexp.MustCompile(`name="_csrf"[^>]* value="([^"]+)"`).FindSubmatch(b.open(getPage("/login")).Want(200).Body)
			require.NotNil(t, csrf)
			form.Set("_csrf", string(csrf[1]))
			p := postPage(path)
			p.form = form
			return b.open(p)
		}
		submit("/login", loginPage("user").form).Want(http.StatusFound)

		assert.Equal(t, "user", api.Peek(b.token).Session().UserID)
		assert.Equal(t, "views: 1", string(b.open(getPage("/")).Want(200).Body))
		assert.Len(t, harness.Decode[[]any](b.open(getPage("/devices")), 200), 1)

		submit("/verify", url.Values{"code": {"123456"}}).Want(200)
		oneTimeToken := submit("/ott/generate", url.Values{"username": {"user"}}).Want(200).Body
		submit("/login/ott", url.Values{"token": {string(oneTimeToken)}}).Want(http.StatusFound)
		assert.Equal(t, []string{"pwd", "otp", "ott"}, api.Peek(b.token).Session().AuthMethods)

		token := b.token
		submit("/logout", url.Values{}).Want(http.StatusFound)
		api.Peek(token).WantProblem(http.StatusNotFound, "session_not_found")
	})
}

// startSpringShop builds and starts a project, and waits until its health indicator for Sojourn is up.
func startSpringShop(t *testing.T, files map[string]string) *browser {
	t.Helper()
	project := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(project, name)), 0o750))
		harness.Rewrite(t, filepath.Join(project, name), text)
	}
	runWithMaven(t, project, "mvn", "--quiet", "compile", "dependency:build-classpath", "-Dmdep.outputFile=classpath")
	classPath, err := os.ReadFile(filepath.Join(project, "classpath"))
	require.NoError(t, err)

	addr := harness.ReserveAddr(t)
	host, port, _ := strings.Cut(addr, ":")
	process := harness.Start(t, "java", nil, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", filepath.Join(project, "target/classes")+":"+string(classPath), "shop.Shop", "--server.address="+host, "--server.port="+port,
		"--server.servlet.session.cookie.name="+sessionCookie, "--spring.security.user.password=secret",
		"--management.endpoint.health.show-components=always")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the application's output:\n%s", process.Output())
		}
	})
	awaitSpringStart(t, process)
	harness.Await(t, "the health indicator", func() bool {
		answer, err := harness.NewClient(t, "http://"+addr, "").Try(t.Context(), harness.Request{Path: "/actuator/health/sojourn"})
		return err == nil && strings.Contains(string(answer.Body), `"UP"`)
	})
	return &browser{t: t, url: "http://" + addr, agent: "Mozilla/5.0"}
}

func runWithMaven(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
