# Reports RSpec's results as events, beside the project's own formatters.
module Doggedly
  HERE = File.dirname(__dir__)
  ROOT, ONLY, SELECT = %w[root only select].map { |name| File.read(File.join(HERE, name), encoding: "UTF-8") }
  FILES = ONLY.split("\0")
  TESTS = SELECT.split("\0").map { |test| test.sub(/ #\d+\z/, "") }
  LOG = File.open(File.join(HERE, "events", "#{Time.now.to_i}-#{Process.pid}"), "a").tap { |log| log.sync = true }

  class << self
    def log(event, fields = {})
      LOG.write("{#{{ event: event }.merge(fields).map { |key, value| "\"#{key}\":#{json(value)}" }.join(",")}}\n")
    end

    def json(value)
      return (value ? "true" : "false") unless value.is_a?(String)

      text = value.dup.force_encoding("UTF-8").scrub
      "\"#{text.gsub(/["\\\x00-\x1f]/) { |sign| format("\\u%04x", sign.ord) }}\""
    end

    def relative(path)
      File.expand_path(path).delete_prefix("#{ROOT.chomp}/")
    end

    # An example without a description is given one only as it runs, and it may hold a line number.
    def name_of(example)
      own = example.metadata[:description_args].to_a.empty? ? "(unnamed)" : example.metadata[:description]
      file = relative(example.metadata[:rerun_file_path])
      titles = [*example.example_group.parent_groups.reverse.map(&:description), own]
      { id: [file, *titles].join(" > ").gsub(/:0x\h{8,}/, ":0x"), file: file }
    end

    def failure(error, file)
      trace = Array(error.backtrace).map { |line| line.delete_prefix("#{ROOT.chomp}/") }.grep_v(%r{\A[/<]})
      asserted = error.class.name.to_s.match?(/ExpectationNotMet|MockExpectation|Assertion|PendingExampleFixed/)
      broken = error.is_a?(SyntaxError) && error.message.include?(file)
      message = ["#{error.class}: #{error.message.strip[0, 4000].gsub(/\s*\n\s*/, " ")}", *trace.first(6)]
      { status: "failed", message: message.join("\n"), crashed: !asserted, broken: broken }
    end

    def canary
      return unless defined?(RSpec::Matchers) && RSpec::Matchers.method_defined?(:expect)

      Object.new.extend(RSpec::Matchers).instance_eval { expect(1).to eq(2) }
      log("canary", passed: true)
    rescue Exception # RSpec's failures are not StandardErrors
      nil
    end
  end

  module Configuration
    def fail_fast
      nil
    end

    # RSpec runs nothing if one file does not load.
    private def load_file_handling_errors(method, path)
      return super unless method == :load

      file = Doggedly.relative(path)
      begin
        load(path) if FILES.empty? || FILES.include?(file)
      rescue ScriptError, StandardError => error
        warn "#{file}: #{error.message}"
        RSpec.world.non_example_failure = true
        Doggedly.log("result", Doggedly.failure(error, file).merge(id: file, file: file, unloaded: true))
      end
    end
  end

  module Selection
    def filtered_examples
      return super if TESTS.empty?

      chosen = super.select { |example| (TESTS & Doggedly.name_of(example).values).any? }
      # The report shortens and cleans some names.
      TESTS.any? { |test| test.match?(/…|\\n|\uFFFD/) } ? super : chosen
    end
  end

  module Reporter
    def example_started(example)
      Doggedly.log("start", id: Doggedly.name_of(example)[:id]) if ours?
      super
    end

    def example_finished(example)
      name = Doggedly.name_of(example) if ours?
      result = example.execution_result
      outcome = { status: result.status == :passed ? "passed" : "skipped" }
      Doggedly.log("result", name.merge(result.status == :failed ? Doggedly.failure(result.exception, name[:file]) : outcome)) if name
      super
    end

    def finish
      if ours?
        Doggedly.log("abort", why: "RSpec quit before it had run every example") if RSpec.world.wants_to_quit
        Doggedly.canary
        Doggedly.log("end")
      end
      super
    end

    # Tests may make reporters of their own.
    private def ours?
      @configuration.equal?(CONFIGURATION)
    end
  end

  CONFIGURATION = RSpec.configuration
  CONFIGURATION.singleton_class.prepend(Configuration)
  RSpec::Core::ExampleGroup.singleton_class.prepend(Selection)
  RSpec::Core::Reporter.prepend(Reporter)
  # A test that starts RSpec itself must not add to the report.
  ENV["SPEC_OPTS"] = ENV["SPEC_OPTS"].to_s.sub(/ --require (?!.* --require ).*\z/, "")
  log("begin")
end
