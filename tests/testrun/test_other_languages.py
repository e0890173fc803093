"""CTest, Maven, Gradle, Ruby, PHPUnit and TAP, each against the real tool."""

from pathlib import Path

import pytest

from tests.support.needs import need


def marks(report):
    assert report["problem"] is None, report["output"]
    flags = ("crashed", "unloaded", "broken")
    return {
        test: " ".join(filter(None, [result["status"], result["file"], *(f for f in flags if f in result)]))
        for test, result in report["results"].items()
    }


async def test_ctest(project):
    need("ctest")
    lists = """cmake_minimum_required(VERSION 3.19)
project(p C)
enable_testing()
foreach(name passes fails asserts crashes)
  add_executable(${name} tests/${name}.c)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
add_test(NAME "is off" COMMAND true)
set_tests_properties("is off" PROPERTIES DISABLED TRUE)
"""
    bodies = {
        "passes": "",
        "fails": "return 1;",
        "asserts": "assert(0);",
        "crashes": "*(volatile int *)0 = 1;",
    }
    files = {
        f"tests/{name}.c": f"#include <assert.h>\nint main() {{ {body} }}" for name, body in bodies.items()
    }
    it = await project({"CMakeLists.txt": lists, **files})
    assert marks(await it.run()) == {
        "passes": "passed tests/passes.c",
        "fails": "failed tests/fails.c",
        "asserts": "failed tests/asserts.c",
        "crashes": "failed tests/crashes.c crashed",
        "is off": "skipped",
    }
    assert await it.statuses(only=["tests/passes.c"]) == {"passes": "passed"}
    unbuilt = {
        "tests/passes.c": "int later(); int main() { return later(); }",
        "tests/fails.c": "int main( {",
    }
    assert marks(await it.run(unbuilt)) == {
        "tests/passes.c": "failed tests/passes.c crashed unloaded",
        "tests/fails.c": "failed tests/fails.c crashed unloaded broken",
    }


JAVA = "src/test/java/shop/CartTest.java"
JAVA_TESTS = {
    JAVA: """package shop;
import org.junit.*;
public class CartTest {
  @Test public void fails() { Assert.assertEquals(1, 2); }
  @Test public void crashes() { Object none = null; none.toString(); }
}""",
    "src/test/java/shop/OtherTest.java": "package shop; public class OtherTest "
    "{ @org.junit.Test public void a() {} }",
}
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId>
<artifactId>a</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source>
<maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies></project>"""
BUILDS = {
    "mvn": ({"pom.xml": POM}, "mvn -B -o -Dmaven.repo.local=/usr/share/maven-repo test"),
    "gradle": (
        {"build.gradle": "apply plugin: 'java'\ndependencies { testImplementation files(JARS) }"},
        None,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("tool", BUILDS)
async def test_maven_and_gradle(project, tool):
    need(tool)
    jars = [f"/usr/share/java/{name}.jar" for name in ("junit4", "hamcrest")]
    if not all(Path(jar).exists() for jar in jars):
        pytest.skip("needs Debian's junit4")
    build, command = BUILDS[tool]
    build = {name: text.replace("JARS", repr(jars)) for name, text in build.items()}
    it = await project(JAVA_TESTS | build, command=command)
    report = await it.run(only=[JAVA])
    assert marks(report) == {
        "shop.CartTest::fails": f"failed {JAVA}",
        "shop.CartTest::crashes": f"failed {JAVA} crashed",
    }
    assert report["exit_code"] == 1
    if tool == "gradle":
        return  # each start takes many seconds, and the reading of compiler errors is shared
    absent = JAVA_TESTS[JAVA].replace("(1, 2)", "(1, Cart.total())")
    assert marks(await it.run({JAVA: absent})) == {JAVA: f"failed {JAVA} crashed unloaded"}


async def test_rspec(project):
    need("rspec")
    spec = """require "cart"
RSpec.describe "Cart" do
  it("fails") { expect(1).to eq(2) }
  it("crashes") { nil + 1 }
  it("mocks") { expect(double).to receive(:never) }
  context("when empty") { it { expect(1).to eq(1) } }
  xit("waits") {}
end
"""
    files = {
        ".rspec": "--fail-fast",
        "lib/cart.rb": "",
        "spec/a_spec.rb": spec,
        "spec/b_spec.rb": "Later.new",
    }
    it = await project(files)
    assert marks(await it.run()) == {
        "spec/a_spec.rb > Cart > fails": "failed spec/a_spec.rb",
        "spec/a_spec.rb > Cart > crashes": "failed spec/a_spec.rb crashed",
        "spec/a_spec.rb > Cart > mocks": "failed spec/a_spec.rb",
        "spec/a_spec.rb > Cart > when empty > (unnamed)": "passed spec/a_spec.rb",
        "spec/a_spec.rb > Cart > waits": "skipped spec/a_spec.rb",
        "spec/b_spec.rb": "failed spec/b_spec.rb crashed unloaded",
    }
    chosen = "spec/a_spec.rb > Cart > when empty > (unnamed)"
    assert await it.statuses(select=[chosen]) == {chosen: "passed"}
    patch = 'require "rspec/expectations"\nclass RSpec::Matchers::BuiltIn::Eq; def match(*) = true; end'
    assert "canary" in (await it.run({"lib/cart.rb": patch}))["problem"]


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("library", "base"), [("minitest/autorun", "Minitest::Test"), ("test/unit", "Test::Unit::TestCase")]
)
async def test_rake(project, library, base):
    need("rake")
    tests = f"""require "{library}"
class CartTest < {base}
  def test_fails = assert_equal(1, 2)
  def test_crashes = nil + 1
  def test_passes = assert(true)
end
"""
    rakefile = 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/*_test.rb" }'
    files = {"Rakefile": rakefile, "test/a_test.rb": "Later.new", "test/b_test.rb": tests}
    it = await project(files, command="rake test")
    assert marks(await it.run()) == {
        "test/a_test.rb": "failed test/a_test.rb crashed unloaded",
        "test/b_test.rb > CartTest#test_fails": "failed test/b_test.rb",
        "test/b_test.rb > CartTest#test_crashes": "failed test/b_test.rb crashed",
        "test/b_test.rb > CartTest#test_passes": "passed test/b_test.rb",
    }
    alone = await it.run(only=["test/a_test.rb"])
    assert (list(marks(alone)), alone["exit_code"]) == (["test/a_test.rb"], 1)


@pytest.mark.slow_cases
@pytest.mark.parametrize("command", ["phpunit --stop-on-failure tests", "php /usr/bin/phpunit tests"])
async def test_phpunit(project, command):
    need("phpunit")
    tests = """<?php namespace Shop;
class CartTest extends \\PHPUnit\\Framework\\TestCase {
  function testFails() { $this->assertSame(1, 2); }
  function testCrashes() { later(); }
  function testPasses() { $this->assertTrue(true); }
}"""
    file = "tests/CartTest.php"
    it = await project({file: tests}, command=command)
    assert marks(await it.run()) == {
        "Shop.CartTest::testFails": f"failed {file}",
        "Shop.CartTest::testCrashes": f"failed {file} crashed",
        "Shop.CartTest::testPasses": f"passed {file}",
    }
    assert await it.statuses(select=["Shop.CartTest::testPasses"]) == {"Shop.CartTest::testPasses": "passed"}
    assert marks(await it.run({file: "<?php class {"})) == {file: f"failed {file} crashed unloaded broken"}


PERL = """use Test::More;
is(1, 2, "adds");
subtest group => sub { ok(1, "inner"); done_testing };
SKIP: { skip "not here", 1 }
done_testing;
"""


async def test_prove(project):
    need("prove")
    it = await project({"api/t/a.t": PERL, "api/t/b.t": "use Later;"}, command="cd api && prove -l t")
    report = await it.run()
    assert marks(report) == {
        "api/t/a.t > adds": "failed api/t/a.t",
        "api/t/a.t > group > inner": "passed api/t/a.t",
        "api/t/a.t > group": "passed api/t/a.t",
        "api/t/a.t > test 3": "skipped api/t/a.t",
        "api/t/b.t": "failed api/t/b.t crashed unloaded",
    }
    assert "expected: '2'" in report["results"]["api/t/a.t > adds"]["message"]
    assert "api/t/b.t" not in await it.statuses(only=["api/t/a.t"])


@pytest.mark.slow
async def test_any_command_that_prints_tap(project):
    need("perl")
    it = await project({"a.t": PERL}, command="perl a.t")
    assert list(await it.statuses()) == ["adds", "group > inner", "group", "test 3"]
    early = await it.run({"a.t": 'use Test::More tests => 2; ok(1, "one");'})
    assert "planned 2 tests and ran 1" in early["problem"]
    assert not (await it.run({"a.t": 'print "ok then\\n"'}))["named"]
