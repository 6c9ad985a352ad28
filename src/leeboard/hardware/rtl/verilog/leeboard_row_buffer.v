// Holds rows of BEATS beats until their statistic is known. Two cycles after `start`, it sends the
// oldest row, a beat a cycle, each with that statistic. Starts are at least BEATS cycles apart.
module leeboard_row_buffer #(
    parameter integer WIDTH          = 8,
    parameter integer BEATS          = 2,
    parameter integer WORDS          = 4,
    parameter integer STATISTIC_BITS = 8,
    parameter         RAM_STYLE      = "auto"
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire                      in_valid,
    input  wire [         WIDTH-1:0] in_data,
    input  wire                      start,
    input  wire [STATISTIC_BITS-1:0] in_statistic,
    output reg                       out_valid,
    output reg  [         WIDTH-1:0] out_data,
    output reg  [STATISTIC_BITS-1:0] out_statistic
);
  (* ram_style = RAM_STYLE, no_rw_check *) reg [WIDTH-1:0] words[0:WORDS-1];
  reg [WIDTH-1:0] word;
  reg [STATISTIC_BITS-1:0] statistic;
  reg sending, fetched;
  wire [$clog2(WORDS)-1:0] head, tail;
  wire last;
  wire read = start || sending;
  wire unused = &RAM_STYLE;

  leeboard_pointer #(.WORDS(WORDS)) writer (.clk(clk), .rst(rst), .step(in_valid), .address(tail));
  leeboard_pointer #(.WORDS(WORDS)) reader (.clk(clk), .rst(rst), .step(read), .address(head));
  leeboard_counter #(.COUNT(BEATS)) beats (.clk(clk), .rst(rst), .step(read), .last(last));

  always @(posedge clk) begin
    if (in_valid) words[tail] <= in_data;
    if (read) word <= words[head];
  end

  always @(posedge clk) begin
    if (start) statistic <= in_statistic;
    sending       <= !rst && read && !last;
    fetched       <= !rst && read;
    out_valid     <= !rst && fetched;
    out_data      <= word;
    out_statistic <= statistic;
  end
endmodule
