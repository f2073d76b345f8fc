// Bytes in a block RAM. A read takes one cycle.
module gmc_ram #(
    parameter ADDRESS_BITS = 8
) (
    input  wire                    clk_i,
    input  wire                    write_i,
    input  wire [ADDRESS_BITS-1:0] write_address_i,
    input  wire [             7:0] data_i,
    input  wire [ADDRESS_BITS-1:0] read_address_i,
    output reg  [             7:0] data_o
);
  // What is read from a byte in the cycle that writes it is never used.
  (* no_rw_check *) reg [7:0] bytes_q[0:(1<<ADDRESS_BITS)-1];

  always @(posedge clk_i) begin
    if (write_i) bytes_q[write_address_i] <= data_i;
    data_o <= bytes_q[read_address_i];
  end
endmodule
