# Reports RSpec's results as events, beside the project's own formatters.
require_relative "ruby_events"

module Doggedly
  # An example without a description is given one only as it runs, and it may hold a line number.
  def self.name_of(example)
    own = example.metadata[:description_args].to_a.empty? ? "(unnamed)" : example.metadata[:description]
    file = relative(example.metadata[:rerun_file_path])
    titles = [*example.example_group.parent_groups.reverse.map(&:description), own]
    { id: [file, *titles].join(" > ").gsub(/:0x\h{8,}/, ":0x"), file: file }
  end

  module Configuration
    def fail_fast
      nil
    end

    # RSpec runs nothing if one file does not load.
    private def load_file_handling_errors(method, path)
      return super unless method == :load

      RSpec.world.non_example_failure = true unless Doggedly.load_test_file(path) { load(path) }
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
      if ours?
        name = Doggedly.name_of(example)
        result = example.execution_result
        outcome = { status: result.status == :passed ? "passed" : "skipped" }
        outcome = Doggedly.failure(result.exception, name[:file]) if result.status == :failed
        Doggedly.log("result", name.merge(outcome))
      end
      super
    end

    def finish
      if ours?
        Doggedly.log("abort", why: "RSpec quit before it had run every example") if RSpec.world.wants_to_quit
        Doggedly.canary { Object.new.extend(RSpec::Matchers).instance_eval { expect(1).to eq(2) } }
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
