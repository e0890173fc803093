# Reports the results of Minitest and test-unit as events. Loaded into every Ruby process, before either of them.
require_relative "ruby_events"

module Doggedly
  class << self
    attr_accessor :unloaded

    # A test that starts a runner itself must not add to the report.
    def reporting(runner)
      return @runner.equal?(runner) if @runner || ENV["DOGGEDLY_CLAIMED"]

      @runner = runner
      ENV["DOGGEDLY_CLAIMED"] = "1"
      log("begin")
      true
    end

    def named(owner, test, location)
      file = location ? relative(location.first) : ""
      { id: "#{file} > #{owner}##{test}", file: file }
    end

    def finish_loading
      return unless unloaded

      %w[begin end].each { |event| log(event) }
      exit(1)
    end
  end

  module MinitestReporter
    def start
      Doggedly.reporting(self)
      super
    end

    def record(result)
      if Doggedly.reporting(self)
        name = Doggedly.named(result.klass, result.name, result.source_location)
        error = result.failure
        error = error.error if error.is_a?(Minitest::UnexpectedError)
        outcome = { status: result.skipped? ? "skipped" : "passed" }
        Doggedly.log("result", name.merge(error && !result.skipped? ? Doggedly.failure(error, name[:file]) : outcome))
      end
      super
    end

    def report
      if Doggedly.reporting(self)
        Doggedly.canary { Minitest::Test.new("canary").assert_equal(1, 2) }
        Doggedly.log("end")
      end
      super
    end
  end

  module TestUnitMediator
    def run(*)
      return super unless Doggedly.reporting(self)

      faults = []
      add_listener(Test::Unit::TestResult::FAULT) { |fault| faults << fault }
      add_listener(Test::Unit::TestCase::FINISHED_OBJECT) { |test| TestUnitMediator.record(test, faults.slice!(0..)) }
      super.tap { Doggedly.log("end") }
    end

    def self.record(test, faults)
      location = test.method(test.method_name).source_location if test.respond_to?(test.method_name)
      name = Doggedly.named(test.class, test.local_name, location)
      fault = faults.find { |each| each.is_a?(Test::Unit::Failure) || each.is_a?(Test::Unit::Error) }
      skipped = faults.any? { |each| %w[Omission Pending].include?(each.label) }
      outcome = { status: skipped ? "skipped" : "passed" }
      outcome = { status: "failed", message: fault.message.to_s.gsub(/\s*\n\s*/, " ") } if fault
      outcome = Doggedly.failure(fault.exception, name[:file]) if fault.is_a?(Test::Unit::Error)
      Doggedly.log("result", name.merge(outcome))
    end
  end

  # Rake's loader requires the test files, and gives up at the first that does not load.
  module RakeLoader
    GIVEN = ARGV.map { |word| File.expand_path(word) }

    private def require(path)
      return super unless GIVEN.include?(path) && caller_locations(1, 1).first.path == $PROGRAM_NAME

      Doggedly.unloaded = true unless Doggedly.load_test_file(path) { super }
    end
  end

  unless ENV["DOGGEDLY_CLAIMED"]
    hooks = { "Minitest::CompositeReporter" => MinitestReporter, "Test::Unit::UI::TestRunnerMediator" => TestUnitMediator }
    name = Module.instance_method(:name)
    TracePoint.trace(:end) { |point| hooks[name.bind(point.self).call]&.then { |hook| point.self.prepend(hook) } }
    TOPLEVEL_BINDING.receiver.singleton_class.prepend(RakeLoader) if $PROGRAM_NAME.end_with?("rake_test_loader.rb")
    at_exit { finish_loading }
  end
end
